// NVIDIA's own runtime refuses the fake driver, but only after it has looked the driver's calls up and made a few.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdio>

int main() {
  void* memory = nullptr;
  std::printf("%d\n", cudaMalloc(&memory, 4096));
  std::fflush(stdout);
  char byte = 0;
  return read(STDIN_FILENO, &byte, 1) == 1 ? 0 : 1;
}
