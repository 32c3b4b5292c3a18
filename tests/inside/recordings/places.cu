// The program that the recordings were made from. Its argument chooses a kernel; their lines must stay where they are.
#include <cuda_runtime.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <string>

__global__ void pipeline(int* out) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 128;");
  } else {
    asm volatile("bar.sync 2, 128;");
  }
  out[threadIdx.x] = 1;
}

__device__ __forceinline__ int peek(const volatile int* word) { return *word; }

__device__ __forceinline__ void await(const volatile int* word, int value) {
  while (peek(word) != value) {
  }
}

__device__ __noinline__ void enter(int* word) {
  await(word, 1);
  atomicAdd(word + 1, 1);
}

template <int lanes>
__global__ void nested(int* word) {
  if (threadIdx.x < lanes) enter(word);
  __syncthreads();
  word[2] = 1;
}

__global__ void meet(int* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    await(arrived, gridDim.x);
  }
  __syncthreads();
  arrived[1] = 1;
}

__global__ void scatter(int* out, long long index) { out[index] = 1; }

__global__ void checked(int* out) { assert(out[threadIdx.x] == 1); }

int main(int, char** arguments) {
  const std::string which = arguments[1];
  alarm(60);
  int* words = nullptr;
  cudaMalloc(&words, 4096);
  cudaMemset(words, 0, 4096);
  constexpr int most_shared = 200 * 1024;
  cudaFuncSetAttribute(meet, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared);
  if (which == "barrier") pipeline<<<4, 128>>>(words);
  if (which == "nested") nested<4><<<2, 64>>>(words);
  if (which == "grid") meet<<<200, 2, most_shared>>>(words);
  if (which == "full") meet<<<600, 1024>>>(words);
  if (which == "fault") scatter<<<1, 1>>>(words, 1LL << 40);
  if (which == "assert") checked<<<1, 2>>>(words);
  std::puts("launched");
  std::fflush(stdout);
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  sleep(1);  // The driver notices a fault late.
}
