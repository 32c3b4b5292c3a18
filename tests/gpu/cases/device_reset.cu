// cudaDeviceReset destroys the streams and markers of work in flight. What hangs afterwards must still be found.
// expect: kernel_stuck after_reset
// not: before_reset follow
// operations: 1 stuck after_reset
// operations: 2 queued follow
#include "spin.cuh"

__global__ void before_reset(int* never) { spin_until(never, 1, 0.002); }
__global__ void after_reset(int* never) { spin_until(never, 1); }
__global__ void follow(int* out) { ++*out; }

void work_and_reset() {
  int* words = device_words();
  cudaStream_t stream = own_stream();
  for (int i = 0; i < 100; ++i, usleep(1000)) before_reset<<<1, 1, 0, i % 2 ? stream : nullptr>>>(words);
  require(cudaGetLastError());
  require(cudaDeviceReset());
}

int main() {
  work_and_reset();
  sleep(1);
  work_and_reset();
  int* words = device_words();
  cudaStream_t stream = own_stream();
  preload(follow);
  after_reset<<<1, 1, 0, stream>>>(words);
  for (int i = 0; i < 2; ++i) follow<<<1, 1, 0, stream>>>(words + 1);
  require(cudaGetLastError());
  return cudaStreamSynchronize(stream);
}
