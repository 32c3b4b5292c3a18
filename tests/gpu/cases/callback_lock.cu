// A host function wants a mutex that the main thread holds while it waits for that function's stream.
// expect: host_callback publish_result
// not: compute
// shows-line: cudaStreamSynchronize
#include <mutex>

#include "spin.cuh"

static std::mutex results;

__global__ void compute(int* out) { ++*out; }
void publish_result(void*) { std::lock_guard<std::mutex> hold(results); }

int main() {
  die_in_two_minutes();
  cudaStream_t stream = own_stream();
  std::lock_guard<std::mutex> hold(results);
  compute<<<1, 1, 0, stream>>>(device_words());
  cudaLaunchHostFunc(stream, publish_result, nullptr);
  return cudaStreamSynchronize(stream);
}
