// The stuck kernel is in the middle of a long run on the legacy stream, and has often finished before.
// expect: kernel_stuck await_value
// not: before after
// operations: 1 stuck await_value
// operations: 0 queued before
// operations: 300 queued after
// shows-line: await_value<<<
#include "warm_run.cuh"

int main() {
  int* words = device_words();
  warm_up(nullptr, words);
  for (int i = 0; i < 5000; ++i) before<<<1, 1>>>(words);
  await_value<<<1, 1>>>(words, 1);
  for (int i = 0; i < 300; ++i) after<<<1, 1>>>(words);
  return cudaDeviceSynchronize();
}
