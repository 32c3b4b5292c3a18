// The host waits for a stream that waits for an event behind a stuck kernel on another stream.
// A second thread keeps finishing work on a third stream, which must not hide the hang.
#include <thread>

#include "program.hpp"

namespace {

[[noreturn]] void keep_beating(CUcontext context, CUfunction heartbeat) {
  check(cuCtxSetCurrent(context));
  for (CUstream third = make_stream();; sleep_ms(20)) {
    launch(heartbeat, third);
    check(cuStreamSynchronize(third));
  }
}

}  // namespace

int main() {
  CUcontext context = use_device();
  CUstream first = make_stream();
  CUstream second = make_stream();
  CUevent produced = make_event();
  CUfunction heartbeat = load_kernel("add", "heartbeat");
  CUfunction consume = load_kernel("add", "consume");
  launch(load_kernel("spin", "produce"), first);
  check(cuEventRecord(produced, first));
  check(cuStreamWaitEvent(second, produced, 0));
  launch(consume, second);
  std::thread(keep_beating, context, heartbeat).detach();
  check(cuStreamSynchronize(second));
}
