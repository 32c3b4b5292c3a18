// An allocation fails, a kernel runs, and then the program makes the call that the test has told the driver to block
// in.
#include "program.hpp"

int main() {
  use_device();
  CUdeviceptr memory = 0;
  expect(cuMemAlloc(&memory, size_t{1} << 42U) == CUDA_ERROR_OUT_OF_MEMORY);
  launch(load_kernel("add", "warm_up"));
  check(cuCtxSynchronize());
  void* pinned = nullptr;
  check(cuMemHostAlloc(&pinned, 4096, 0));
}
