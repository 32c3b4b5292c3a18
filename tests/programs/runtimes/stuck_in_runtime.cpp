// Launches two kernels and waits for them through the stand-in runtime. The second never ends.
#include <cuda_runtime_api.h>

#include <initializer_list>

#include "../program.hpp"

int main() {
  use_device();
  for (CUfunction kernel : {load_kernel("add", "prepare"), load_kernel("spin", "count_down")}) {
    expect(cudaLaunchKernel(kernel, {3, 2, 1}, {64, 1, 1}, nullptr, 0, nullptr) == cudaSuccess);
  }
  expect(cudaDeviceSynchronize() == cudaSuccess);
}
