// 2048 threads in a block, never checked. The limit that was broken should be shown.
// expect: call_failed fill
// exits: 0
// shows: 1024
// shows-line: fill<<<
#include "spin.cuh"

__global__ void fill(int* out) { out[threadIdx.x] = 1; }

int main() {
  fill<<<1, 2048>>>(device_words(2048));
  cudaDeviceSynchronize();
}
