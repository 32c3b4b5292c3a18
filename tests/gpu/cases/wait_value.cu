// A stream waits for a word that nobody writes. The kernel behind the wait is innocent.
// expect: stream_wait cuStreamWaitValue32
// not: innocent
// build: -lcuda
// shows-line: cuStreamWaitValue32
#include <cuda.h>

#include "spin.cuh"

__global__ void innocent(int* out) { ++*out; }

int main() {
  die_in_two_minutes();
  int* words = device_words();
  cudaStream_t stream = own_stream();
  preload(innocent);
  cuStreamWaitValue32(stream, reinterpret_cast<CUdeviceptr>(words), 7, CU_STREAM_WAIT_VALUE_EQ);
  innocent<<<1, 1, 0, stream>>>(words + 1);
  return cudaStreamSynchronize(stream);
}
