// Stream 0 is another stream in each thread: one thread's is stuck while the main thread's keeps finishing work.
// expect: kernel_stuck await_flag
// not: tick follow
// build: --default-stream per-thread
// operations: 2 queued follow
// operations: 8 finished tick
#include <thread>

#include "spin.cuh"

__global__ void await_flag(int* never) { spin_until(never, 1); }
__global__ void follow(int* out) { ++*out; }
__global__ void tick(int* out) { ++*out; }

int main() {
  int* words = device_words();
  preload(await_flag);
  preload(follow);
  preload(tick);
  std::thread([=] {
    await_flag<<<1, 1>>>(words);
    for (int i = 0; i < 2; ++i) follow<<<1, 1>>>(words + 1);
    cudaStreamSynchronize(0);
  }).detach();
  for (int i = 0; i < 6000; ++i, usleep(20000)) {
    tick<<<1, 1>>>(words + 2);
    require(cudaStreamSynchronize(0));
  }
}
