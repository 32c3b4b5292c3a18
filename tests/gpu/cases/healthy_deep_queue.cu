// A thousand launches wait behind a kernel that the host releases afterwards. They just fit a stream's queue, so
// markers that take room in it would block the last launches, and the release would never come.
// expect: none
#include "spin.cuh"

__global__ void gate(int* open, int round) { spin_until(open, round); }
__global__ void count(int* out) { ++*out; }

int main() {
  constexpr int launches = 1000;
  int *open = mapped_word(), *counter = device_words(), round = 0, total = 0;
  preload(count);
  for (cudaStream_t stream : {own_stream(), cudaStreamLegacy, cudaStreamPerThread}) {
    gate<<<1, 1, 0, stream>>>(open, ++round);
    for (int i = 0; i < launches; ++i) count<<<1, 1, 0, stream>>>(counter);
    *static_cast<volatile int*>(open) = round;
    require(cudaStreamSynchronize(stream));
  }
  require(cudaMemcpy(&total, counter, sizeof total, cudaMemcpyDeviceToHost));
  return total != round * launches;
}
