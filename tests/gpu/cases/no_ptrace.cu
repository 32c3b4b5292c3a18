// Nothing outside may trace the process or read its memory, and its thread spins inside the driver.
// expect: kernel_stuck out_of_reach
// stack-by: signal
// frame: main cudaDeviceSynchronize
// shows-line: cudaDeviceSynchronize
#include <sys/prctl.h>

#include "spin.cuh"

__global__ void out_of_reach(int* word) { spin_until(word, 1); }

int main() {
  // Root's collector would be let in if it had capabilities.
  for (int capability = 0; capability < 64; ++capability) prctl(PR_CAPBSET_DROP, capability);
  prctl(PR_SET_DUMPABLE, 0);
  out_of_reach<<<1, 1>>>(mapped_word());
  return cudaDeviceSynchronize();
}
