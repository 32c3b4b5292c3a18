// No call ever blocks: the host polls an event. Call traffic is not progress.
// expect: kernel_stuck take_lock
// shows: EventQuery
#include <unistd.h>

#include "spin.cuh"

__global__ void take_lock(int* lock) { spin_until(lock, 1); }

int main() {
  cudaStream_t stream = own_stream();
  cudaEvent_t done;
  cudaEventCreate(&done);
  take_lock<<<1, 32, 0, stream>>>(device_words());
  cudaEventRecord(done, stream);
  while (cudaEventQuery(done) == cudaErrorNotReady) usleep(100);
}
