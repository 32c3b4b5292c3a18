// The last kernel faults, and its context is ended.
// expect: gpu_fault scatter
// env: CUHANG_GPU_DUMP=core
// exits: -6
#include "last_fault.cuh"

int main() {
  fault_and_sync();
  return cudaDeviceReset();
}
