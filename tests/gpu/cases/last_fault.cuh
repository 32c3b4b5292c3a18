// With a core armed, the sync after this fault succeeds, and a program that then ended at once would get away with it.
#pragma once
#include "spin.cuh"

__global__ void scatter(int* out, long long index) { out[index] = 1; }

inline int fault_and_sync() {
  scatter<<<1, 1>>>(device_words(), 1LL << 40);
  return cudaDeviceSynchronize();
}
