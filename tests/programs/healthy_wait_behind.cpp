// The host waits for a stream that stands still for several timeouts, behind another that keeps advancing.
#include "program.hpp"

int main() {
  use_device();
  CUfunction slice = load_kernel("sleep", "slice");
  CUfunction consume = load_kernel("add", "consume");
  CUstream first = make_stream();
  CUstream second = make_stream();
  CUevent produced = make_event();
  for (int i = 0; i < 50; ++i) launch(slice, first, nullptr, 50);
  check(cuEventRecord(produced, first));
  check(cuStreamWaitEvent(second, produced, 0));
  launch(consume, second);
  check(cuStreamSynchronize(second));
  say("done");
}
