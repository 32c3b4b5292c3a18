// A thread launches on its own stream while a module's unload keeps markers out, and ends. Nobody waits for the kernel.
// expect: kernel_stuck await_flag
// not: keep_unload_waiting
// build: -lcuda
#include <cuda.h>

#include <thread>

#include "await_word_ptx.cuh"
#include "spin.cuh"

__global__ void keep_unload_waiting(int* released) { spin_until(released, 1); }
__global__ void await_flag(int* word, int value) { spin_until(word, value); }

int main() {
  int* released = mapped_word();
  int* never = device_words();
  CUmodule module;
  require(cuModuleLoadData(&module, await_word_ptx));
  await_flag<<<1, 1>>>(never, 0);
  require(cudaDeviceSynchronize());
  keep_unload_waiting<<<1, 1, 0, own_stream()>>>(released);
  std::thread unloader([=] {
    require(cudaSetDevice(0));
    require(cuModuleUnload(module));
  });
  usleep(200000);
  std::thread([=] { await_flag<<<1, 1, 0, cudaStreamPerThread>>>(never, 1); }).join();
  *static_cast<volatile int*>(released) = 1;
  unloader.join();
  sleep(120);
}
