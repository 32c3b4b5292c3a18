// Two kernels can end only side by side, each on its own thread's stream 0. Both launches are first ones.
// expect: none
// build: --default-stream per-thread
#include <thread>

#include "spin.cuh"

template <int side>
__global__ void meet(int* arrived) {
  atomicAdd(arrived, 1);
  spin_until(arrived, 2);
}

int main() {
  int* arrived = device_words();
  preload(meet<0>);
  preload(meet<1>);
  std::thread other([=] {
    meet<0><<<1, 1>>>(arrived);
    require(cudaStreamSynchronize(0));
  });
  meet<1><<<1, 1>>>(arrived);
  require(cudaStreamSynchronize(0));
  other.join();
}
