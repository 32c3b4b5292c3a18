// Built for another GPU and never checked: prints 0 and exits with success.
// The architectures in the binary and the GPU's own should both be shown.
// expect: call_failed multiply
// exits: 0
// build: -gencode arch=compute_75,code=sm_75
// shows: sm_75
// shows: sm_90
// shows-line: multiply<<<
#include <cstdio>

#include "spin.cuh"

__global__ void multiply(int* out) { *out = 6 * 7; }

int main() {
  skip_unless(attribute(cudaDevAttrComputeCapabilityMajor) == 9, "an sm_90 GPU");
  int *words = device_words(), answer = 0;
  multiply<<<1, 1>>>(words);
  cudaMemcpy(&answer, words, sizeof answer, cudaMemcpyDeviceToHost);
  printf("%d\n", answer);
}
