// Steps of copies and kernels on two devices, with forked loaders, short-lived threads and streams, and an idle pause.
#include <sys/wait.h>

#include <thread>

#include "program.hpp"

namespace {

void load_batch() {
  const pid_t loader = fork();
  if (loader == 0) std::_Exit(0);
  int status = -1;
  expect(waitpid(loader, &status, 0) == loader && status == 0);
}

void step(CUdevice device, int* loss) {
  use_device(device);
  CUfunction backward = load_kernel("add", "backward");
  CUstream copies = make_stream();
  CUevent copied = make_event();
  CUdeviceptr batch = 0;
  check(cuMemAlloc(&batch, sizeof *loss));
  check(cuMemcpyHtoDAsync(batch, loss, sizeof *loss, copies));
  check(cuEventRecord(copied, copies));
  check(cuStreamWaitEvent(CU_STREAM_PER_THREAD, copied, 0));
  check(cuEventDestroy(copied));
  check(cuStreamDestroy(copies));
  launch(load_kernel("sleep", "forward"), CU_STREAM_PER_THREAD, nullptr, 2);
  launch(backward, CU_STREAM_PER_THREAD, reinterpret_cast<int*>(batch));
  check(cuMemcpyDtoH(loss, batch, sizeof *loss));
  check(cuMemFree(batch));
}

void epoch(int* loss) {
  for (int i = 0; i < 40; ++i) {
    if (i % 10 == 0) load_batch();
    std::thread(step, i % 2, loss).join();
  }
}

}  // namespace

int main() {
  int loss = 0;
  epoch(&loss);
  sleep_ms(2000);
  epoch(&loss);
  std::printf("%d\n", loss);
}
