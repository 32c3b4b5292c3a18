// A signed counter is compared with an unsigned bound, so the loop never ends (in a debug build: the
// optimiser gives it a finite trip count). Three launches finish before it and five wait behind it.
// expect: kernel_stuck count_down
// not: prepare finish
// build: -G
// operations: 3 finished prepare
// operations: 1 stuck count_down
// operations: 5 queued finish
// frame: main cudaDeviceSynchronize
// shows: cudaDeviceSynchronize
// shows-line: cudaDeviceSynchronize
// inside: attach core
// warps: 1 for (int left
// says: in a loop
#include "spin.cuh"

__global__ void prepare(int* out) { out[0] = 1; }
__global__ void finish(int* out) { out[1] = 1; }
__global__ void count_down(int* out) {
  for (int left = 10; left >= threadIdx.x; --left) out[2] = left;
}

int main() {
  die_in_two_minutes();
  int* words = device_words();
  preload(finish);
  for (int i = 0; i < 3; ++i) prepare<<<1, 1>>>(words);
  count_down<<<1, 1>>>(words);
  for (int i = 0; i < 5; ++i) finish<<<1, 1>>>(words);
  return cudaDeviceSynchronize();
}
