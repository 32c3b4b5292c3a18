// What a framework or one of NVIDIA's libraries does on its caller's behalf.
#include "scenario.hpp"

extern "C" void launch_best_fit(CUfunction kernel) {
  unsigned threads = 1024;
  while (cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, nullptr, nullptr, nullptr) != CUDA_SUCCESS) threads /= 2;
  expect(threads < 1024);
}

extern "C" void launch_from_worker(CUfunction kernel) {
  in_thread([kernel] { launch(kernel); }).join();
}
