// Kernels that have all run before, so that their launches take cuhang's cheapest path.
#pragma once
#include "spin.cuh"

__global__ void before(int* out) { ++out[1]; }
__global__ void await_value(int* word, int value) { spin_until(word, value); }
__global__ void after(int* out) { ++out[2]; }

inline void warm_up(cudaStream_t stream, int* words) {
  for (int i = 0; i < 10; ++i) {
    before<<<1, 1, 0, stream>>>(words);
    await_value<<<1, 1, 0, stream>>>(words, 0);
    after<<<1, 1, 0, stream>>>(words);
  }
  require(cudaStreamSynchronize(stream));
}
