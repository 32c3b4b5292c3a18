// Loading the first kernel never returns, with nothing on the GPU: the index of the compile cache does not answer.
#include <sys/stat.h>

#include "program.hpp"

int main() {
  setenv("CUDA_CACHE_PATH", ".", 1);
  expect(mkfifo("index", 0600) == 0);
  use_device();
  CUlibrary library = nullptr;
  check(cuLibraryLoadData(&library, "add greet", nullptr, nullptr, 0, nullptr, nullptr, 0));
}
