// Usage: mixture STREAM_KIND STEP...
// Takes the steps on one stream and waits for it. Those that begin with `stuck_` never finish.
#include <span>

#include "scenario.hpp"

namespace {

CUstream stream = nullptr;
CUstream side = nullptr;      // Independent of `stream`.
CUstream implicit = nullptr;  // One that `stream` follows without being told to, unless it is non-blocking.
CUevent event = nullptr;
CUdeviceptr word = 0;
CUfunction quick = nullptr;
CUfunction slow = nullptr;
CUfunction gated = nullptr;
CUfunction elsewhere = nullptr;
CUgraphExec quick_graph = nullptr;
CUgraphExec endless_graph = nullptr;
int open_gate = 1;

void prepare(std::string_view kind) {
  use_device();
  stream = stream_of_kind(kind);
  side = make_stream();
  implicit = stream_of_kind(kind == "legacy" ? "blocking" : "legacy");
  event = make_event();
  word = device_word();
  quick = load_kernel("add", "quick");
  slow = load_kernel("sleep", "slow");
  gated = load_kernel("spin", "gated");
  elsewhere = load_kernel("spin", "elsewhere");
  quick_graph = graph_of(quick, side);
  endless_graph = graph_of(gated, side);
  launch(elsewhere, side, &open_gate);
}

void wait_for_side(CUfunction kernel) {
  launch(kernel, side);
  check(cuEventRecord(event, side));
  check(cuStreamWaitEvent(stream, event, 0));
}

void record_behind_other_stream() {
  launch(elsewhere, implicit);
  check(cuEventRecord(event, stream));
}

void return_at_once(void* /*data*/) {}

void never_return(void* /*data*/) {
  for (;;) pause();
}

Scenario step_named(std::string_view name) {
  return choose<Scenario>(name, {
                                    {"kernel", [] { launch(quick, stream); }},
                                    {"slow", [] { launch(slow, stream); }},
                                    {"gated", [] { launch(gated, stream, &open_gate); }},
                                    {"copy", [] { check(cuMemcpyDtoDAsync(word, word, 4, stream)); }},
                                    {"upload", [] { check(cuMemcpyHtoDAsync(word, &open_gate, 4, stream)); }},
                                    {"memset", [] { check(cuMemsetD32Async(word, 0, 1, stream)); }},
                                    {"record", [] { check(cuEventRecord(event, stream)); }},
                                    {"wait", [] { wait_for_side(slow); }},
                                    {"graph", [] { check(cuGraphLaunch(quick_graph, stream)); }},
                                    {"host", [] { check(cuLaunchHostFunc(stream, return_at_once, nullptr)); }},
                                    {"aside", [] { launch(quick, side); }},
                                    {"sync", [] { check(cuStreamSynchronize(stream)); }},
                                    {"stuck_kernel", [] { launch(gated, stream); }},
                                    {"stuck_copy", [] { check(cuMemcpyDtoDAsync(0, word, 4, stream)); }},
                                    {"stuck_upload", [] { check(cuMemcpyHtoDAsync(0, &open_gate, 4, stream)); }},
                                    {"stuck_memset", [] { check(cuMemsetD32Async(0, 0, 1, stream)); }},
                                    {"stuck_record", record_behind_other_stream},
                                    {"stuck_wait", [] { wait_for_side(elsewhere); }},
                                    {"stuck_graph", [] { check(cuGraphLaunch(endless_graph, stream)); }},
                                    {"stuck_host", [] { check(cuLaunchHostFunc(stream, never_return, nullptr)); }},
                                    {"idle", [] { sleep_ms(1200); }},
                                });
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc > 2);
  prepare(argv[1]);
  for (const char* name : std::span(argv + 2, argv + argc)) step_named(name)();
  check(cuStreamSynchronize(stream));
  say("done");
}
