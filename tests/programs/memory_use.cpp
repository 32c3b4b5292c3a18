// Holds 3 MiB in two allocations on the first device and 5 MiB in one on the second, until the test lets it exit.
#include "program.hpp"

namespace {

CUdeviceptr allocate(size_t mebibytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, mebibytes << 20U));
  return address;
}

}  // namespace

int main() {
  use_device(1);
  allocate(64);
  check(cuDevicePrimaryCtxReset(1));
  use_device(1);
  allocate(5);

  use_device(0);
  CUdeviceptr address = 0;
  void* pinned = nullptr;
  allocate(1);
  check(cuMemFree(allocate(8)));
  check(cuMemAllocAsync(&address, 16 << 20, nullptr));
  check(cuMemFreeAsync(address, nullptr));
  check(cuMemAllocAsync(&address, 2 << 20, nullptr));
  check(cuMemAllocHost(&pinned, 32 << 20));
  launch(load_kernel("add", "touch"));
  check(cuCtxSynchronize());
  expect(cuMemAlloc(&address, size_t{1} << 42U) == CUDA_ERROR_OUT_OF_MEMORY);
  say("allocated");
  await_test();
}
