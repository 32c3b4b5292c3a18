// The first launch of `release` must load it, which waits for the kernel that waits for `release`.
// The same program ends at once with CUDA_MODULE_LOADING=EAGER.
// expect: lazy_load release
// env: CUDA_MODULE_LOADING=LAZY
// shows: await
// shows-line: release<<<
#include "spin.cuh"

__global__ void await(int* word) { spin_until(word, 1); }
__global__ void release(volatile int* word) { *word = 1; }

int main() {
  int* word = device_words();
  cudaStream_t first = own_stream(), second = own_stream();
  await<<<1, 1, 0, first>>>(word);
  release<<<1, 1, 0, second>>>(word);
  return cudaDeviceSynchronize();
}
