// A launch with attributes of its own, in a run of such launches, does not finish.
// expect: kernel_stuck await_value
// not: before after
// operations: 1 stuck await_value
// operations: 0 queued before
// operations: 20 queued after
// shows: 8x1x1
// shows-line: words, 1));
#include "warm_run.cuh"

int main() {
  skip_before_hopper();
  int* words = device_words();
  cudaStream_t stream = own_stream();
  warm_up(stream, words);
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{dim3(8), dim3(32), 0, stream, &cluster, 1};
  for (int i = 0; i < 20; ++i) require(cudaLaunchKernelEx(&config, before, words));
  require(cudaLaunchKernelEx(&config, await_value, words, 1));
  for (int i = 0; i < 20; ++i) require(cudaLaunchKernelEx(&config, after, words));
  return cudaStreamSynchronize(stream);
}
