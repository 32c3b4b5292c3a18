// Global-mode captures that span two streams, back to back, while earlier work is still in flight.
// A watchdog that queries in the wrong capture mode, or marks a capturing stream, breaks them.
#include "program.hpp"

namespace {

CUgraph capture(CUfunction count, int* total, CUstream stream, CUstream side) {
  CUevent fork = make_event();
  CUgraph graph = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  check(cuEventRecord(fork, stream));
  check(cuStreamWaitEvent(side, fork, 0));
  for (int i = 0; i < 10; ++i, sleep_ms(2)) launch(count, i % 2 == 0 ? stream : side, total);
  check(cuEventRecord(fork, side));
  check(cuStreamWaitEvent(stream, fork, 0));
  check(cuStreamEndCapture(stream, &graph));
  check(cuEventDestroy(fork));
  return graph;
}

void replay_once(CUgraph graph, CUstream stream) {
  size_t nodes = 0;
  CUgraphExec replay = nullptr;
  check(cuGraphGetNodes(graph, nullptr, &nodes));
  expect(nodes == 10);
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  check(cuGraphLaunch(replay, stream));
  check(cuGraphExecDestroy(replay));
  check(cuGraphDestroy(graph));
}

}  // namespace

int main() {
  use_device();
  CUfunction slice = load_kernel("sleep", "slice");
  CUfunction count = load_kernel("add", "count");
  CUstream stream = make_stream(CU_STREAM_DEFAULT);
  CUstream side = make_stream();
  int total = 0;
  for (int round = 0; round < 100; ++round) {
    launch(slice, stream, nullptr, 10);
    replay_once(capture(count, &total, stream, side), stream);
  }
  check(cuStreamSynchronize(stream));
  std::printf("%d\n", total);
}
