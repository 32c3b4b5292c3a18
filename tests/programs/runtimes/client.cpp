// A library that is linked to one copy of the runtime, as a Python extension is.
#include <cuda_runtime_api.h>

extern "C" const char* runtime_reached() {
  void* name = nullptr;
  return cudaMalloc(&name, 1) == cudaSuccess ? static_cast<const char*>(name) : "none";
}
