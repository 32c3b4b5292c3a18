// Producer and consumer warps wait at different named barriers.
// expect: kernel_stuck pipeline
// build: -cudart shared
// shows: cudaMemcpy
// shows-line: cudaMemcpy
// inside: attach core
// warps: 4 bar.sync 1
// warps: 12 bar.sync 2
// says: Every warp waits at a barrier
#include "spin.cuh"

__global__ void pipeline(int* out) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 128;");
  } else {
    asm volatile("bar.sync 2, 128;");
  }
  out[threadIdx.x] = 1;
}

int main() {
  die_in_two_minutes();
  int* words = device_words();
  int host[128];
  pipeline<<<4, 128>>>(words);
  return cudaMemcpy(host, words, sizeof host, cudaMemcpyDeviceToHost);
}
