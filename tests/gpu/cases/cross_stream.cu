// The host waits for a stream that waits for an event behind a stuck kernel on another stream.
// A second thread keeps completing work on a third stream, which must not hide the hang.
// expect: kernel_stuck produce
// not: consume heartbeat
// operations: 1 queued consume
// shows: cudaStreamSynchronize
#include <unistd.h>

#include <thread>

#include "spin.cuh"

__global__ void produce(int* never) { spin_until(never, 1); }
__global__ void consume(int* out) { ++*out; }
__global__ void heartbeat(int* out) { ++*out; }

int main() {
  int* words = device_words();
  cudaStream_t first = own_stream(), second = own_stream(), third = own_stream();
  cudaEvent_t produced;
  cudaEventCreateWithFlags(&produced, cudaEventDisableTiming);
  preload(consume);
  preload(heartbeat);
  produce<<<1, 1, 0, first>>>(words);
  cudaEventRecord(produced, first);
  cudaStreamWaitEvent(second, produced);
  consume<<<1, 1, 0, second>>>(words + 1);
  std::thread([=] {
    for (;; usleep(20000)) {
      heartbeat<<<1, 1, 0, third>>>(words + 2);
      cudaStreamSynchronize(third);
    }
  }).detach();
  return cudaStreamSynchronize(second);
}
