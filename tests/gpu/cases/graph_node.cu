// A counter is zeroed outside the graph only, so the second replay overshoots and spins in node 41 of 81.
// expect: kernel_stuck rendezvous
// not: before after
// env: CUHANG_GPU_DUMP=attach
// warps: 8 spin_until(
// says: node 41 of 81
#include "spin.cuh"

__global__ void before(int* out) { ++*out; }
__global__ void after(int* out) { --*out; }
__global__ void rendezvous(int* arrived) {
  atomicAdd(arrived, 1);
  spin_until(arrived, gridDim.x);
}

int main() {
  int* words = device_words();
  cudaStream_t stream = own_stream();
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < 40; ++i) before<<<1, 1, 0, stream>>>(words + 1);
  rendezvous<<<8, 1, 0, stream>>>(words);
  for (int i = 0; i < 40; ++i) after<<<1, 1, 0, stream>>>(words + 1);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&replay, graph);
  for (int i = 0; i < 3; ++i) cudaGraphLaunch(replay, stream);
  return cudaStreamSynchronize(stream);
}
