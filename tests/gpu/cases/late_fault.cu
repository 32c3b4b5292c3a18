// One wild write among forty harmless launches. The core names the kernel, and the driver's abort ends the program.
// expect: gpu_fault scatter
// not: harmless
// env: CUHANG_GPU_DUMP=core
// exits: -6
// shows-line: out[index]
// says: illegal memory access
// shows-line: scatter<<<
#include "spin.cuh"

__global__ void harmless(int* out) { ++*out; }
__global__ void scatter(int* out, long long index) { out[index] = 1; }

int main() {
  int* words = device_words();
  preload(scatter);
  for (int i = 0; i < 20; ++i) harmless<<<1, 1>>>(words);
  scatter<<<1, 1>>>(words, 1LL << 40);
  for (int i = 0; i < 20; ++i) harmless<<<1, 1>>>(words);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
