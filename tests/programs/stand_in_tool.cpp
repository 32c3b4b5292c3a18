// A preload that acts as Nsight Compute does: whoever opens the driver gets this library, with its stand-ins.
// A program with an rpath gets the driver itself, though; here that is one with HAS_RPATH set.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <string_view>

#define NEXT(call, name) reinterpret_cast<decltype(&call)>(dlsym(RTLD_NEXT, name))

// Keeps the driver linked, so that it answers for every call that has no stand-in here.
[[gnu::used]] const auto driver_call = &cuDriverGetVersion;

extern "C" void* dlopen(const char* file, int mode) noexcept {
  const bool is_programs = (mode & RTLD_NOLOAD) == 0;
  const bool gets_driver = is_programs && std::getenv("HAS_RPATH") != nullptr;
  const bool swapped = file != nullptr && std::string_view(file) == "libcuda.so.1" && !gets_driver;
  return NEXT(dlopen, "dlopen")(swapped ? "libstand_in_tool.so" : file, mode);
}

CUresult cuInit(unsigned Flags) { return NEXT(cuInit, "cuInit")(Flags); }

CUresult cuGetProcAddress(const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* symbolStatus) {
  return NEXT(cuGetProcAddress, "cuGetProcAddress_v2")(symbol, pfn, cudaVersion, flags, symbolStatus);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,
                        void** kernelParams, void** extra) {
  return NEXT(cuLaunchKernel, "cuLaunchKernel")(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                                                sharedMemBytes, hStream, kernelParams, extra);
}
