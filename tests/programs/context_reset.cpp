// Contexts end in each of the three ways with a kernel unfinished, and another kernel then runs in a new one.
// The two arguments are the behaviours of those kernels.
#include "program.hpp"

namespace {

void leave_work_unfinished(const char* behaviour) {
  launch(load_kernel("add", "early"));
  launch(load_kernel(behaviour, "left_over"), make_stream(), nullptr, 60);
  sleep_ms(30);
}

void end_contexts(const char* behaviour) {
  use_device();
  leave_work_unfinished(behaviour);
  check(cuDevicePrimaryCtxReset(0));

  use_device(1);
  leave_work_unfinished(behaviour);
  check(cuDevicePrimaryCtxRelease(1));

  CUcontext created = nullptr;
  check(cuCtxCreate_v2(&created, 0, 0));
  leave_work_unfinished(behaviour);
  check(cuCtxDestroy(created));
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 3);
  for (int round = 0; round < 3; ++round) end_contexts(argv[1]);
  use_device();
  launch(load_kernel(argv[2], "afresh"));
  check(cuCtxSynchronize());
  sleep_ms(2000);
  say("done");
}
