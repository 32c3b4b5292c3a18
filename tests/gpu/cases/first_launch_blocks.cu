// The first launch never returns from the driver, with nothing queued on the GPU: the index of the driver's
// compile cache never answers, as on a dead network mount. The frames are nameless; the file should be named.
// expect: driver_call_stuck cuLibraryLoadData
// build: -gencode arch=compute_75,code=compute_75
// shows: index
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "spin.cuh"

__global__ void greet() { printf("block %d\n", blockIdx.x); }

int main() {
  die_in_two_minutes();
  setenv("CUDA_CACHE_PATH", ".", 1);
  mkfifo("index", 0600);
  cudaFree(nullptr);
  greet<<<2, 1>>>();
  return cudaDeviceSynchronize();
}
