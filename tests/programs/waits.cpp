// Hangs whose cause is more than a kernel that does not finish, and their healthy twins. The argument names one.
#include <atomic>
#include <csignal>
#include <mutex>

#include "device_waits.hpp"

std::mutex results_mutex;

void publish_results(void* /*data*/) { const std::lock_guard needed(results_mutex); }

namespace {

int flag = 0;
const char* detail = "";

void callback() {
  CUstream stream = make_stream();
  const std::lock_guard held(results_mutex);
  check(cuLaunchHostFunc(stream, publish_results, nullptr));
  check(cuStreamSynchronize(stream));
}

void value_wait() {
  CUfunction consume = load_kernel("add", "consume");
  CUstream gated = make_stream();
  CUstream follower = make_stream();
  CUevent passed = make_event();
  check(cuStreamWaitValue32(gated, device_word(), 77, CU_STREAM_WAIT_VALUE_EQ));
  check(cuEventRecord(passed, gated));
  check(cuStreamWaitEvent(follower, passed, 0));
  launch(consume, follower);
  check(cuStreamSynchronize(follower));
}

void device_wait() {
  const Deferred call = prepare_exclusive_wait(detail);
  launch(load_kernel("spin", "await_host"), make_stream(), &flag);
  check(call());
  release(flag);
}

void first_launch() {
  CUfunction consumer = load_kernel("spin", "consumer");
  CUfunction producer = load_kernel("add", "producer");
  int registers = 0;
  if (std::string_view(detail) == "asked") check(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, producer));
  launch(consumer, make_stream(), &flag);
  launch(producer, make_stream(), &flag);
  check(cuCtxSynchronize());
}

void open_capture() {
  CUfunction prepare = load_kernel("add", "prepare");
  CUfunction raise_flag = load_kernel("add", "raise_flag");
  CUfunction stray = load_kernel("add", "stray");
  CUstream captured = make_stream();
  CUstream outside = make_stream();
  check(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
  launch(prepare, captured);
  launch(stray, outside);
  launch(raise_flag, captured, &flag);
  while (std::atomic_ref(flag) == 0) sleep_ms(10);
}

void large_grid() {
  check(cuLaunchKernel(load_kernel("spin", "grid_barrier"), 600, 1, 1, 1024, 1, 1, 0, nullptr, nullptr, nullptr));
  check(cuCtxSynchronize());
}

void exit_handler() {
  launch(load_kernel("spin", "straggler"));
  std::atexit([] { check(cuCtxSynchronize()); });
}

void leave_behind() {
  launch(load_kernel("spin", "straggler"));
  sleep_ms(std::stoi(detail));
}

void go_idle() {
  launch(load_kernel("add", "last_step"));
  check(cuCtxSynchronize());
  await_test();
}

void endless_kernel() {
  launch(load_kernel("spin", "endless"));
  say("waiting");
  check(cuCtxSynchronize());
}

void long_queue() {
  CUfunction step = load_kernel("sleep", "step");
  for (int i = 0; i < 900; ++i) launch(step, nullptr, nullptr, 100);
  say("waiting");
  check(cuCtxSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc >= 2);
  if (argc > 2) detail = argv[2];
  std::signal(SIGINT, SIG_DFL);  // A shell's background job inherits it ignored.
  use_device();
  choose<Scenario>(argv[1], {{"callback", callback},
                             {"value_wait", value_wait},
                             {"device_wait", device_wait},
                             {"first_launch", first_launch},
                             {"open_capture", open_capture},
                             {"large_grid", large_grid},
                             {"exit_handler", exit_handler},
                             {"leave_behind", leave_behind},
                             {"go_idle", go_idle},
                             {"endless_kernel", endless_kernel},
                             {"long_queue", long_queue}})();
  say("done");
}
