// Work that nobody waits for, a handled out-of-memory error, then a long idle spell.
#include "program.hpp"

int main() {
  use_device();
  CUdeviceptr huge = 0;
  expect(cuMemAlloc(&huge, size_t{1} << 42U) == CUDA_ERROR_OUT_OF_MEMORY);
  launch(load_kernel("add", "request"));
  sleep_ms(2500);
  say("done");
}
