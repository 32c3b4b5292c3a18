// A programmatic dependent launch starts while its predecessor still runs. That it has started proves nothing.
// expect: kernel_stuck primary
// not: dependent
// operations: 1 stuck primary
// operations: 0 stuck dependent
// operations: 3 queued dependent
#include "spin.cuh"

__global__ void primary(int* word, int value) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  spin_until(word, value);
}

__global__ void dependent(int* out) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  ++out[1];
}

void launch_chain(cudaStream_t stream, int* words, int value) {
  cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(1), dim3(1), 0, stream, &overlap, 1};
  primary<<<1, 1, 0, stream>>>(words, value);
  for (int i = 0; i < 3; ++i) require(cudaLaunchKernelEx(&config, dependent, words));
}

int main() {
  skip_before_hopper();
  int* words = device_words();
  cudaStream_t stream = own_stream();
  for (int i = 0; i < 50; ++i) launch_chain(stream, words, 0);
  launch_chain(stream, words, 1);
  return cudaStreamSynchronize(stream);
}
