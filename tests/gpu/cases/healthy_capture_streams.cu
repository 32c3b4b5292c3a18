// A second stream joins each capture through an event wait, and does ordinary work between captures.
// A marker on it while it is captured would add a node, or leave the capture unjoined.
// expect: none
#include "spin.cuh"

__global__ void count(int* out) { atomicAdd(out, 1); }

void make_wait(cudaStream_t waiter, cudaStream_t awaited, cudaEvent_t event) {
  require(cudaEventRecord(event, awaited));
  require(cudaStreamWaitEvent(waiter, event));
}

cudaGraph_t capture(cudaStream_t origin, cudaStream_t side, cudaEvent_t event, int* counter) {
  cudaGraph_t graph;
  require(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  count<<<1, 1, 0, origin>>>(counter);
  make_wait(side, origin, event);
  for (int i = 0; i < 4; ++i, usleep(5000)) count<<<1, 1, 0, i % 2 ? origin : side>>>(counter);
  make_wait(origin, side, event);
  count<<<1, 1, 0, origin>>>(counter);
  require(cudaStreamEndCapture(origin, &graph));
  return graph;
}

int main() {
  constexpr int rounds = 200, captured = 6;
  int *counter = device_words(), total = 0;
  cudaStream_t origin = own_stream(), side = own_stream();
  cudaEvent_t event;
  require(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  for (int round = 0; round < rounds; ++round) {
    count<<<1, 1, 0, side>>>(counter);
    cudaGraph_t graph = capture(origin, side, event, counter);
    cudaGraphExec_t replay;
    size_t nodes = 0;
    require(cudaGraphGetNodes(graph, nullptr, &nodes));
    require(nodes != captured);
    require(cudaGraphInstantiate(&replay, graph));
    require(cudaGraphLaunch(replay, origin));
    require(cudaGraphExecDestroy(replay));
    require(cudaGraphDestroy(graph));
  }
  require(cudaDeviceSynchronize());
  require(cudaMemcpy(&total, counter, sizeof total, cudaMemcpyDeviceToHost));
  return total != rounds * (captured + 1);
}
