// All streams share one hardware queue, so the stuck kernel also holds back work that does not depend on it.
// expect: kernel_stuck await_value
// not: before after bystander
// operations: 1 stuck await_value
// operations: 0 queued before
// operations: 100 queued after
// shows-line: await_value<<<
#include "warm_run.cuh"

__global__ void bystander(int* out) { atomicAdd(out + 3, 1); }

int main() {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  int* words = device_words();
  cudaStream_t stream = own_stream();
  const cudaStream_t others[] = {own_stream(), own_stream(), own_stream()};
  const auto interleave = [&](int i) {
    if (i % 7 == 3) bystander<<<1, 1, 0, others[i % 3]>>>(words);
  };
  warm_up(stream, words);
  for (int i = 0; i < 2000; interleave(i++)) before<<<1, 1, 0, stream>>>(words);
  await_value<<<1, 1, 0, stream>>>(words, 1);
  for (int i = 0; i < 100; interleave(i++)) after<<<1, 1, 0, stream>>>(words);
  return cudaStreamSynchronize(stream);
}
