// Usage: scripted STEP...
// Runs what random_programs.py has made up. A step is VERB,STREAM,NUMBER, and `thread` begins another
// thread's steps. Stream 0 is the legacy one, 1 the per-thread one, 2 and 3 are the thread's own, and the rest shared.
#include <array>
#include <barrier>
#include <vector>

#include "../programs/scenario.hpp"

namespace {

struct Step {
  char verb[16];
  unsigned stream;
  int number;
};

std::array<CUstream, 8> shared_streams;
std::array<CUevent, 4> events;
std::array<CUfunction, 4> quick;
CUfunction slow, gated, planted;
CUgraphExec quick_graph, planted_graph;
CUdeviceptr word, never_set;
std::barrier<>* meeting;

thread_local std::array<CUstream, 8> streams;
thread_local CUevent fork_event;

CUstream make_stream_at(unsigned index) {
  return make_stream(index % 2 == 0 && index > 3 ? 0 : CU_STREAM_NON_BLOCKING);
}

void idle_for_ever(void* /*data*/ = nullptr) {
  for (;;) pause();
}

void poll(auto query) {
  CUresult result = query();
  for (; result == CUDA_ERROR_NOT_READY; result = query()) sleep_ms(5);
  check(result);
}

// It spans both of the thread's own streams.
void capture_and_replay(CUstream stream, int mode) {
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  check(cuStreamBeginCapture(streams[2], static_cast<CUstreamCaptureMode>(mode)));
  launch(quick[0], streams[2]);
  check(cuEventRecord(fork_event, streams[2]));
  check(cuStreamWaitEvent(streams[3], fork_event, 0));
  launch(quick[1], streams[3]);
  check(cuEventRecord(fork_event, streams[3]));
  check(cuStreamWaitEvent(streams[2], fork_event, 0));
  check(cuStreamEndCapture(streams[2], &graph));
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  check(cuGraphLaunch(replay, stream));
  check(cuGraphDestroy(graph));
}

void launch_and_release(CUstream stream) {
  int* gate = new int(0);  // The kernel may outlive this thread.
  launch(gated, stream, gate);
  release(*gate);
}

// The oracle knows the planted operation by this function's name in its stack.
void plant(std::string_view verb, CUstream stream) {
  if (verb == "hang_kernel" || verb == "hang_free") launch(planted, stream);
  if (verb == "hang_free") check(cuMemFree(never_set));
  if (verb == "hang_copy") check(cuMemcpyDtoDAsync(0, word, 4, stream));
  if (verb == "hang_fill") check(cuMemsetD32Async(0, 0, 1, stream));
  if (verb == "hang_graph") check(cuGraphLaunch(planted_graph, stream));
  if (verb == "hang_host") check(cuLaunchHostFunc(stream, idle_for_ever, nullptr));
  if (verb == "hang_value") check(cuStreamWaitValue32(stream, never_set, 7, CU_STREAM_WAIT_VALUE_EQ));
  if (void* pinned = nullptr; verb == "hang_call") check(cuMemHostAlloc(&pinned, 8, 0));
  if (verb != "hang_capture") return;
  check(cuStreamBeginCapture(streams[2], CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  launch(planted, streams[2]);
  idle_for_ever();
}

void take(const Step& step) {
  const std::string_view verb = step.verb;
  CUstream& stream = streams.at(step.stream);
  CUevent event = events[step.number % events.size()];
  int pageable = 0;
  if (verb.starts_with("hang_")) return plant(verb, stream);
  if (verb == "kernel") return launch(quick[step.number % quick.size()], stream);
  if (verb == "slow") return launch(slow, stream, nullptr, step.number);
  if (verb == "gated") return launch_and_release(stream);
  if (verb == "copy") return check(cuMemcpyDtoDAsync(word, word, 4, stream));
  if (verb == "download") return check(cuMemcpyDtoHAsync(&pageable, word, 4, stream));
  if (verb == "fill") return check(cuMemsetD32Async(word, 0, 1, stream));
  if (verb == "record") return check(cuEventRecord(event, stream));
  if (verb == "wait") return check(cuStreamWaitEvent(stream, event, 0));
  if (verb == "host")
    return check(cuLaunchHostFunc(
        stream, [](void*) {}, nullptr));
  if (verb == "graph") return check(cuGraphLaunch(quick_graph, stream));
  if (verb == "capture") return capture_and_replay(stream, step.number);
  if (verb == "sync") return check(cuStreamSynchronize(stream));
  if (verb == "sync_event") return check(cuEventSynchronize(event));
  if (verb == "sync_all") return check(cuCtxSynchronize());
  if (verb == "query") return static_cast<void>(cuStreamQuery(stream));
  if (verb == "poll") return poll([&] { return cuStreamQuery(stream); });
  if (verb == "poll_event") return poll([&] { return cuEventQuery(event); });
  if (verb == "free") return check(cuMemFree(device_word()));
  if (verb == "renew") return check(cuStreamDestroy(stream)), static_cast<void>(stream = make_stream());
  if (verb == "nap") return sleep_ms(step.number);
  if (verb == "meet") return meeting->arrive_and_wait();
  if (verb == "idle") return idle_for_ever();
  expect(verb == "burst");
  for (int i = 0; i < step.number; ++i) launch(quick[i % quick.size()], stream);
}

void run(const std::vector<Step>& steps) {
  streams = shared_streams;
  for (const unsigned own : {2, 3}) streams[own] = make_stream_at(own);
  fork_event = make_event();
  for (const Step& step : steps) take(step);
}

void prepare() {
  use_device();
  shared_streams = {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
  for (unsigned i = 4; i < shared_streams.size(); ++i) shared_streams[i] = make_stream_at(i);
  for (CUevent& event : events) event = make_event();
  quick = {load_kernel("add", "add"), load_kernel("add", "scale"), load_kernel("add", "sum"),
           load_kernel("add", "norm")};
  slow = load_kernel("sleep", "slow");
  gated = load_kernel("spin", "gated");
  planted = load_kernel("spin", "planted");
  word = device_word();
  never_set = device_word();
  check(cuMemsetD32(never_set, 0, 1));
  quick_graph = graph_of(quick[0], shared_streams[5]);
  planted_graph = graph_of(planted, shared_streams[5]);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::vector<Step>> threads(1);
  for (int i = 1; i < argc; ++i) {
    Step step{};
    expect(std::sscanf(argv[i], "%15[a-z_],%u,%d", step.verb, &step.stream, &step.number) >= 1);
    step.verb == std::string_view("thread") ? static_cast<void>(threads.emplace_back())
                                            : threads.back().push_back(step);
  }
  prepare();
  meeting = new std::barrier<>(std::ssize(threads));
  std::vector<std::thread> others;
  for (std::size_t i = 1; i < threads.size(); ++i) others.push_back(in_thread([&, i] { run(threads[i]); }));
  run(threads.front());
  for (std::thread& other : others) other.join();
  check(cuCtxSynchronize());
  say("done");
}
