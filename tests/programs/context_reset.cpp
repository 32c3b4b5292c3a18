// Contexts end in each of the three ways, with work unfinished. With an argument a kernel then hangs in a new one.
#include "program.hpp"

namespace {

void leave_work_unfinished() {
  launch(load_kernel("add", "early"));
  launch(load_kernel("spin", "abandoned"), make_stream());
  sleep_ms(30);
}

void end_contexts() {
  use_device();
  leave_work_unfinished();
  check(cuDevicePrimaryCtxReset(0));

  use_device(1);
  leave_work_unfinished();
  check(cuDevicePrimaryCtxRelease(1));

  CUcontext created = create_context(0);
  leave_work_unfinished();
  check(cuCtxDestroy(created));
}

}  // namespace

int main(int argc, char** /*argv*/) {
  for (int round = 0; round < 3; ++round) end_contexts();
  use_device();
  launch(load_kernel(argc > 1 ? "spin" : "add", "afresh"));
  check(cuCtxSynchronize());
  sleep_ms(2000);
  say("done");
}
