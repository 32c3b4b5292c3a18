// Makes one kind of call on the fake driver, so many times: wrapper_calls KIND COUNT. With no arguments it lists the
// kinds.
#include <cstring>
#include <functional>
#include <vector>

#include "../programs/program.hpp"

namespace {

struct Kind {
  const char* name;
  std::function<void(long)> call;
};

[[gnu::noinline]] void at_depth(int frames, const std::function<void()>& work) {
  frames == 0 ? work() : at_depth(frames - 1, work);
  asm volatile("");
}

}  // namespace

int main(int count, char** arguments) {
  use_device();
  CUfunction kernel = load_kernel("add", "step");
  std::vector<CUstream> streams(1000);
  for (CUstream& stream : streams) stream = make_stream();
  CUstream own = streams[0];
  CUevent event = make_event();
  CUdeviceptr memory = 0;
  check(cuMemAlloc(&memory, 64));
  check(cuEventRecord(event, own));
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec replay = nullptr;
  std::size_t nodes = 1;
  CUDA_KERNEL_NODE_PARAMS parameters{};
  const auto capture = [&] {
    if (graph != nullptr) check(cuGraphDestroy(graph));
    check(cuStreamBeginCapture(own, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(kernel, own);
    check(cuStreamEndCapture(own, &graph));
  };
  capture();
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  check(cuGraphGetNodes(graph, &node, &nodes));
  check(cuGraphKernelNodeGetParams(node, &parameters));
  int* word = nullptr;
  void* values[] = {&word, &nodes};
  parameters.kernelParams = values;
  const std::vector<Kind> kinds = {
      {"launch.own", [&](long) { launch(kernel, own); }},
      {"launch.legacy", [&](long) { launch(kernel); }},
      {"launch.per_thread", [&](long) { launch(kernel, CU_STREAM_PER_THREAD); }},
      {"launch.1000_streams", [&](long round) { launch(kernel, streams[round % streams.size()]); }},
      {"launch.200_frames", [&](long) { at_depth(200, [&] { launch(kernel, own); }); }},
      {"capture_of_one_launch", [&](long) { capture(); }},
      {"graph_launch", [&](long) { check(cuGraphLaunch(replay, own)); }},
      {"graph_node_update", [&](long) { check(cuGraphExecKernelNodeSetParams(replay, node, &parameters)); }},
      {"copy", [&](long) { check(cuMemcpyHtoDAsync(memory, &event, 8, own)); }},
      {"event_record", [&](long) { check(cuEventRecord(event, own)); }},
      {"event_query", [&](long) { check(cuEventQuery(event)); }},
      {"stream_sync", [&](long) { check(cuStreamSynchronize(own)); }},
  };
  for (const Kind& kind : kinds) {
    if (count < 3) say(kind.name);
    if (count < 3 || std::strcmp(kind.name, arguments[1]) != 0) continue;
    for (long round = 0, rounds = std::atol(arguments[2]); round < rounds; ++round) kind.call(round);
  }
}
