// A graph never finishes. Its kernel was captured, not launched.
#include "program.hpp"

int main() {
  use_device();
  CUfunction rendezvous = load_kernel("spin", "rendezvous");
  CUfunction afterwards = load_kernel("add", "afterwards");
  CUstream stream = make_stream();
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(rendezvous, stream);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  check(cuGraphLaunch(replay, stream));
  launch(afterwards, stream);
  check(cuStreamSynchronize(stream));
}
