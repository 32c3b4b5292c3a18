// A software barrier across more blocks than can be resident. 264 fit on the 132 multiprocessors of an H100.
// expect: kernel_stuck meet_all_blocks
// shows: 600
// shows: 264
// shows: 1024
// inside: attach core
// warps: 264 spin_until(
// says: the other 336 cannot start
#include "spin.cuh"

__global__ void meet_all_blocks(int* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    spin_until(arrived, gridDim.x, 40);
  }
  __syncthreads();
}

int main() {
  skip_unless(attribute(cudaDevAttrMultiProcessorCount) == 132, "132 multiprocessors");
  meet_all_blocks<<<600, 1024>>>(device_words());
  return cudaDeviceSynchronize();
}
