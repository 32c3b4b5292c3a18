// A worker stream waits for a doorbell, which is rung on the default stream. The worker was made without
// cudaStreamNonBlocking, so the default stream waits for it in turn. No call of the program names that dependency.
// expect: stream_wait cuStreamWaitValue64
// not: ring handle_request
// build: -lcuda
// shows-line: cuStreamWaitValue64
// shows-line: cudaMemcpy
#include <cuda.h>

#include "spin.cuh"

__global__ void ring(unsigned long long* doorbell) { atomicAdd(doorbell, 1); }
__global__ void handle_request(int* replies) { ++*replies; }

int main() {
  die_in_two_minutes();
  auto* doorbell = reinterpret_cast<unsigned long long*>(device_words());
  int *replies = device_words(), count = 0;
  cudaStream_t worker;
  require(cudaStreamCreate(&worker));
  ring<<<1, 1>>>(doorbell);
  for (int request = 1; request <= 2; ++request) {
    require(cuStreamWaitValue64(worker, reinterpret_cast<CUdeviceptr>(doorbell), request, CU_STREAM_WAIT_VALUE_GEQ));
    handle_request<<<1, 1, 0, worker>>>(replies);
    if (request > 1) ring<<<1, 1>>>(doorbell);
    require(cudaMemcpy(&count, replies, sizeof count, cudaMemcpyDeviceToHost));
  }
}
