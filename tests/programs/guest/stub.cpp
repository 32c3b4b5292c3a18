// A plug-in that is not linked to the driver. It has functions of the driver's names, which load it when called.
#include <dlfcn.h>

extern "C" int cuInit(unsigned flags) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver == nullptr ? 34 : reinterpret_cast<decltype(&cuInit)>(dlsym(driver, "cuInit"))(flags);
}

extern "C" int start_cuda() { return cuInit(0); }
