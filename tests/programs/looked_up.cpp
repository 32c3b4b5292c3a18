// Hangs through a driver that it loads at run time. The argument says how it finds the calls:
// dlsym, proc_address, proc_address_v2 or proc_address_per_thread.
#include <dlfcn.h>

#include <string_view>

#include "program.hpp"

namespace {

using OldLookUp = CUresult (*)(const char*, void**, int, cuuint64_t);
using LookUp = decltype(&cuGetProcAddress);

void* driver = nullptr;
std::string_view route;

void* symbol(const char* name) {
  void* address = dlsym(driver, name);
  expect(address != nullptr && dlerror() == nullptr);
  return address;
}

// Like the runtime, this first asks the look-up for itself.
void* through_v2(const char* name, cuuint64_t flags) {
  void* address = nullptr;
  check(reinterpret_cast<LookUp>(symbol("cuGetProcAddress_v2"))("cuGetProcAddress", &address, 12000, 0, nullptr));
  const auto look_up = reinterpret_cast<LookUp>(address);
  CUdriverProcAddressQueryResult status{};
  check(look_up("", &address, 13000, flags, &status));
  expect(address == nullptr && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  check(look_up(name, &address, 13000, flags, nullptr));
  return address;
}

void* find(const char* name) {
  if (route == "dlsym") return symbol(name);
  if (route == "proc_address_v2") return through_v2(name, CU_GET_PROC_ADDRESS_DEFAULT);
  if (route == "proc_address_per_thread") return through_v2(name, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  expect(route == "proc_address");
  void* address = nullptr;
  check(reinterpret_cast<OldLookUp>(symbol("cuGetProcAddress"))(name, &address, 11030, 0));
  return address;
}

// At version 13000 the name stands for a call that takes the context.
CUresult synchronize(CUcontext context) {
  void* address = find("cuCtxSynchronize");
  if (route == "dlsym" || route == "proc_address") return reinterpret_cast<CUresult (*)()>(address)();
  return reinterpret_cast<CUresult (*)(CUcontext)>(address)(context);
}

}  // namespace

#define FOUND(call) reinterpret_cast<decltype(&call)>(find(#call))

int main(int argc, char** argv) {
  expect(argc == 2);
  route = argv[1];
  driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  expect(driver != nullptr);
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  check(FOUND(cuInit)(0));
  check(FOUND(cuDevicePrimaryCtxRetain)(&context, 0));
  check(FOUND(cuCtxSetCurrent)(context));
  check(FOUND(cuModuleLoadData)(&module, "add prepare\nspin count_down\nadd finish"));
  for (const char* name : {"prepare", "count_down", "finish"}) {
    CUfunction kernel = nullptr;
    check(FOUND(cuModuleGetFunction)(&kernel, module, name));
    check(FOUND(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  }
  check(synchronize(context));
}
