// The host blocks inside cudaLaunchKernel once about a thousand launches wait behind a stuck kernel.
// expect: kernel_stuck wait_for_host
// not: step
// shows: LaunchKernel
// operations: 1 stuck wait_for_host
// inside: core
// warps: 1 spin_until(
// says: polls memory
#include "spin.cuh"

__global__ void wait_for_host(int* go) { spin_until(go, 1); }
__global__ void step(int* out) { ++*out; }

int main() {
  int *go = mapped_word(), *words = device_words();
  preload(step);
  wait_for_host<<<1, 1>>>(go);
  for (int i = 0; i < 5000; ++i) step<<<1, 1>>>(words);
  *go = 1;
  return cudaDeviceSynchronize();
}
