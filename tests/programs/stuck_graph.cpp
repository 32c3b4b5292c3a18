// A graph never finishes. Its kernel was captured, not launched.
#include "program.hpp"

int main() {
  use_device();
  CUfunction rendezvous = load_kernel("spin", "rendezvous");
  CUfunction afterwards = load_kernel("add", "afterwards");
  CUstream stream = make_stream();
  check(cuGraphLaunch(graph_of(rendezvous, stream), stream));
  launch(afterwards, stream);
  check(cuStreamSynchronize(stream));
}
