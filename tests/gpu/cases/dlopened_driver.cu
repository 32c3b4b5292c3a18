// No runtime and no link to the driver: every call is found with dlsym. One launch finishes and the next does not.
// expect: kernel_stuck await_word
// build: -x c++ -cudart none -ldl
// operations: 1 finished await_word
// operations: 1 stuck await_word
// shows: cuStreamSynchronize
#include <cuda.h>
#include <dlfcn.h>

#include "await_word_ptx.cuh"

// The header's macros turn a name into its versioned symbol, so they must expand before it is quoted.
#define QUOTED(symbol) #symbol
#define DRIVER(name) reinterpret_cast<decltype(&name)>(dlsym(driver, QUOTED(name)))

int main() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr word;
  if (!driver || DRIVER(cuInit)(0) || DRIVER(cuDeviceGet)(&device, 0)) return 1;
  if (DRIVER(cuDevicePrimaryCtxRetain)(&context, device) || DRIVER(cuCtxSetCurrent)(context)) return 2;
  if (DRIVER(cuModuleLoadData)(&module, await_word_ptx)) return 3;
  if (DRIVER(cuModuleGetFunction)(&kernel, module, "await_word")) return 4;
  if (DRIVER(cuMemAlloc)(&word, sizeof(int)) || DRIVER(cuMemsetD32)(word, 0, 1)) return 5;
  for (int value = 0; value < 2; ++value) {
    void* arguments[] = {&word, &value};
    if (DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr)) return 6;
  }
  return DRIVER(cuStreamSynchronize)(nullptr);
}
