// Work that nobody waits for, a handled out-of-memory error, then a long idle spell.
// expect: none
#include <unistd.h>

#include "spin.cuh"

__global__ void request(int* out) { ++*out; }

int main() {
  void* huge;
  if (cudaMalloc(&huge, 1ULL << 42) == cudaSuccess) return 1;
  cudaGetLastError();
  request<<<1, 1>>>(device_words());
  require(cudaGetLastError());
  sleep(8);
}
