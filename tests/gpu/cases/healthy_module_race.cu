// Threads launch kernels and release them on the next line, while others load and unload modules and free memory.
// Those calls wait for running kernels under the driver's lock, and an unloaded kernel's name is freed with it.
// expect: none
// build: -lcuda
#include <cuda.h>

#include <atomic>
#include <thread>
#include <vector>

#include "await_word_ptx.cuh"
#include "spin.cuh"

__global__ void await_round(int* released, int round) { spin_until(released, round); }

void launch_and_release(cudaStream_t stream, int* released) {
  const int round = *released + 1;
  await_round<<<1, 1, 0, stream>>>(released, round);
  *static_cast<volatile int*>(released) = round;
  require(cudaStreamSynchronize(stream));
}

void use_module(cudaStream_t stream, int* word) {
  CUmodule module;
  CUfunction kernel;
  void* arguments[] = {&word, word};
  require(cuModuleLoadData(&module, await_word_ptx));
  require(cuModuleGetFunction(&kernel, module, "await_word"));
  require(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  require(cuStreamSynchronize(stream));
  require(cuModuleUnload(module));
}

void use_memory(cudaStream_t, int*) {
  require(cudaFree(device_words()));
  require(cudaFreeHost(mapped_word()));
}

int main() {
  std::atomic<bool> done{false};
  std::vector<std::thread> threads;
  preload(await_round);
  for (auto step : {launch_and_release, launch_and_release, launch_and_release, use_module, use_memory}) {
    threads.emplace_back([&done, step, stream = own_stream(), word = mapped_word()] {
      require(cudaSetDevice(0));
      do step(stream, word);
      while (!done);
    });
  }
  sleep(8);
  done = true;
  for (auto& thread : threads) thread.join();
}
