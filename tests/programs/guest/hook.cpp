// Another tool that hooks dlsym, a launch and prctl, as GPU-sharing layers do. At exit it says what it saw.
#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstring>

namespace {

std::atomic<int> launches;
std::atomic<int> look_ups;
std::atomic<int> controls;

// Called from here, so that RTLD_NEXT means what comes after this library.
template <class Function>
Function* next(const char* name) {
  void* loaders = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
  if (loaders == nullptr) loaders = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return reinterpret_cast<Function*>(reinterpret_cast<decltype(&dlsym)>(loaders)(RTLD_NEXT, name));
}

[[gnu::destructor]] void tell() {
  std::printf("hook: %d launches, %d look-ups, %d controls\n", launches.load(), look_ups.load(), controls.load());
}

}  // namespace

extern "C" void* dlsym(void* handle, const char* name) noexcept {
  look_ups += std::strcmp(name, "cuMemAlloc_v2") == 0 ? 1 : 0;
  return next<void*(void*, const char*)>("dlsym")(handle, name);
}

extern "C" int prctl(int option, long first, long second, long third, long fourth) {
  ++controls;
  return next<decltype(prctl)>("prctl")(option, first, second, third, fourth);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void** parameters, void** extra) {
  ++launches;
  return next<decltype(cuLaunchKernel)>("cuLaunchKernel")(f, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra);
}
