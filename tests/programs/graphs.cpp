// Graphs whose replay does not finish.
#include <string>

#include "scenario.hpp"

namespace {

CUstream stream = nullptr;
int arrived = 0;

CUDA_KERNEL_NODE_PARAMS kernel(const char* behaviour, const char* name) {
  return {load_kernel(behaviour, name), 8, 1, 1, 32, 1, 1};
}

CUgraphNode add(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS& parameters) {
  CUgraphNode node = nullptr;
  check(cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  return node;
}

CUgraph graph_with(const CUDA_KERNEL_NODE_PARAMS& parameters) {
  CUgraph graph = nullptr;
  check(cuGraphCreate(&graph, 0));
  add(graph, parameters);
  return graph;
}

CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec executable = nullptr;
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  return executable;
}

// The second replay overshoots.
CUgraphExec capture(int padding) {
  CUfunction before = load_kernel("add", "before");
  CUfunction rendezvous = load_kernel("spin", "rendezvous");
  CUgraph graph = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int i = 0; i < padding; ++i) launch(before, stream, &arrived);
  launch(rendezvous, stream, &arrived, padding);
  check(cuStreamEndCapture(stream, &graph));
  CUgraphExec executable = instantiate(graph);
  check(cuGraphDestroy(graph));
  return executable;
}

void replay_thrice(CUgraphExec executable) {
  for (int i = 0; i < 3; ++i) check(cuGraphLaunch(executable, stream));
}

void destroyed() {
  CUgraphExec executable = capture(40);
  replay_thrice(executable);
  check(cuGraphExecDestroy(executable));
}

// More names than the record holds pass through it between the capture and the launch.
void crowded() {
  CUgraphExec executable = capture(40);
  for (int i = 0; i < 6000; ++i)
    launch(load_kernel("add", (std::string(200, 'k') + std::to_string(i)).c_str()), stream);
  replay_thrice(executable);
}

void edited() {
  CUgraph graph = graph_with(kernel("add", "first"));
  CUgraphNode replaced = add(graph, kernel("add", "replaced"));
  CUgraphNode skipped = add(graph, kernel("spin", "skipped"));
  CUgraphNode child = nullptr;
  check(cuGraphAddChildGraphNode(&child, graph, nullptr, 0, graph_with(kernel("add", "old_inner"))));
  const CUDA_KERNEL_NODE_PARAMS endless = kernel("spin", "endless");
  const CUDA_KERNEL_NODE_PARAMS too_late = kernel("add", "too_late");
  CUgraphExec executable = instantiate(graph);
  check(cuGraphExecChildGraphNodeSetParams(executable, child, graph_with(kernel("add", "inner"))));
  check(cuGraphNodeSetEnabled(executable, skipped, 0));
  check(cuGraphLaunch(executable, stream));
  check(cuGraphExecKernelNodeSetParams(executable, replaced, &endless));
  check(cuGraphLaunch(executable, stream));
  check(cuGraphExecKernelNodeSetParams(executable, replaced, &too_late));
  check(cuGraphLaunch(executable, stream));
}

void updated() {
  CUgraphExec executable = instantiate(graph_with(kernel("add", "replaced")));
  CUgraphExecUpdateResultInfo outcome{};
  check(cuGraphExecUpdate(executable, graph_with(kernel("spin", "endless")), &outcome));
  check(cuGraphLaunch(executable, stream));
}

// The first update changes nothing. The second brings another kernel: by its capture, or by an edit after that.
void recaptured(bool by_hand) {
  const CUDA_KERNEL_NODE_PARAMS quick = kernel("add", "replaced");
  const CUDA_KERNEL_NODE_PARAMS endless = kernel("spin", "endless");
  const auto graph_of_one = [](CUfunction function) {
    CUgraph graph = nullptr;
    check(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(function, stream);
    check(cuStreamEndCapture(stream, &graph));
    return graph;
  };
  CUgraphExec executable = instantiate(graph_of_one(quick.func));
  CUgraphExecUpdateResultInfo outcome{};
  check(cuGraphExecUpdate(executable, graph_of_one(quick.func), &outcome));
  CUgraph last = graph_of_one(by_hand ? quick.func : endless.func);
  CUgraphNode node = nullptr;
  size_t count = 1;
  check(cuGraphGetNodes(last, &node, &count));
  if (by_hand) check(cuGraphKernelNodeSetParams(node, &endless));
  check(cuGraphExecUpdate(executable, last, &outcome));
  check(cuGraphLaunch(executable, stream));
}

}  // namespace

int main(int /*count*/, char** arguments) {
  use_device();
  stream = make_stream();
  choose<Scenario>(arguments[1], {{"captured", [] { replay_thrice(capture(40)); }},
                                  {"huge", [] { replay_thrice(capture(9000)); }},
                                  {"destroyed", destroyed},
                                  {"crowded", crowded},
                                  {"edited", edited},
                                  {"recaptured", [] { recaptured(false); }},
                                  {"recaptured_and_edited", [] { recaptured(true); }},
                                  {"updated", updated}})();
  check(cuStreamSynchronize(stream));
}
