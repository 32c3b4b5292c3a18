// A stand-in for a shared CUDA runtime: a few of its calls, under its symbol version, on top of the driver.
#include <cuda.h>

#include <cstddef>

namespace {

struct Dimensions {
  unsigned x, y, z;
};

}  // namespace

extern "C" {

// Tells the caller which copy of the runtime it reached.
int cudaMalloc(void** memory, size_t /*bytes*/) {
  static char name[] = RUNTIME_NAME;
  *memory = name;
  return 0;
}

int cudaLaunchKernel(CUfunction kernel, Dimensions grid, Dimensions block, void** parameters, size_t shared_bytes,
                     CUstream stream) {
  return cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream, parameters,
                        nullptr);
}

int cudaDeviceSynchronize() { return cuCtxSynchronize(); }

// By this a runtime is told from a preload that wraps one.
int cudaGetExportTable() { return 0; }

}  // extern "C"
