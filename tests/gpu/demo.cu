// A solver waits at each step for its neighbour's boundary data. For the third step, none ever comes.
// expect: kernel_stuck wait_for_halo
#include <unistd.h>

__global__ void wait_for_halo(const volatile int* halos_arrived, int step) {
  while (*halos_arrived <= step) {
  }
}

__global__ void relax(float* field) {
  float& cell = field[blockIdx.x * blockDim.x + threadIdx.x];
  cell = 0.5f * (cell + 1.0f);
}

int main() {
  alarm(120);  // Frees the GPU if nobody ends the program.
  float* field;
  int* halos_arrived;
  if (cudaMalloc(&field, 1024 * 256 * sizeof(float)) || cudaMallocHost(&halos_arrived, sizeof(int))) return 1;
  *halos_arrived = 2;

  for (int step = 0; step < 5; ++step) {
    wait_for_halo<<<1, 32>>>(halos_arrived, step);
    relax<<<1024, 256>>>(field);
  }
  return cudaDeviceSynchronize();
}
