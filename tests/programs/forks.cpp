// A forked child fails to use CUDA and exits in the ordinary way. The parent then hangs.
#include <sys/wait.h>

#include "program.hpp"

int main() {
  use_device();
  CUfunction step = load_kernel("add", "step");
  launch(step);
  const pid_t child = fork();
  if (child == 0) {
    expect(try_launch(step) == CUDA_ERROR_NOT_INITIALIZED);
    return 0;
  }
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0);
  launch(load_kernel("spin", "after_fork"));
  check(cuCtxSynchronize());
}
