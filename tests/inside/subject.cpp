// Launches a kernel like one in a recording, and waits for it. A line on stdin lets a `spin` kernel end.
// Usage: subject BEHAVIOUR KERNEL BLOCKS THREADS [graph|_exit|quick_exit|abort|reset|handler_returns|handler_exits]
#include <sys/resource.h>

#include <csignal>
#include <string>
#include <thread>

#include "../programs/program.hpp"

namespace {

int gate = 0;

void launch_shaped(CUfunction kernel, char** words, CUstream stream) {
  int* word = std::string(words[1]) == "spin" ? &gate : nullptr;
  int value = 1;
  void* parameters[] = {&word, &value};
  check(cuLaunchKernel(kernel, std::stoi(words[3]), 1, 1, std::stoi(words[4]), 1, 1, 0, stream, parameters, nullptr));
}

void launch_in_graph(CUfunction kernel, char** words, CUfunction harmless, CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(harmless, stream);
  launch_shaped(kernel, words, stream);
  launch(harmless, stream);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&executable, graph, 0));
  check(cuGraphLaunch(executable, stream));
}

}  // namespace

int main(int count, char** words) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const std::string manner = count > 5 ? words[5] : "";
  if (manner == "handler_returns") std::signal(SIGABRT, [](int) { say("handled"); });
  if (manner == "handler_exits") std::signal(SIGABRT, [](int) { say("handled"), _exit(0); });
  use_device();
  CUstream stream = make_stream();
  CUfunction harmless = load_kernel("add", "harmless");
  CUfunction kernel = load_kernel(words[1], words[2]);
  launch(harmless, stream);
  manner == "graph" ? launch_in_graph(kernel, words, harmless, stream) : launch_shaped(kernel, words, stream);
  launch(harmless, stream);
  std::thread([] {
    await_test();
    release(gate);
  }).detach();
  say("launched");
  check(cuStreamSynchronize(stream));
  say("finished");
  while (manner.starts_with("handler")) pause();
  if (manner == "_exit") _exit(0);
  if (manner == "quick_exit") std::quick_exit(0);
  if (manner == "abort") std::abort();
  if (manner == "reset") check(cuDevicePrimaryCtxReset(0));
  if (manner == "reset") say("reset");
}
