// A static runtime has symbols but no source lines, and asks the driver for a kernel at its first launch.
#include "program.hpp"

extern "C" CUresult cudaLaunchKernel(const char* image, const char* name) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  check(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  const CUresult result = cuLibraryGetKernel(&kernel, library, name);
  return result != CUDA_SUCCESS ? result : try_launch(reinterpret_cast<CUfunction>(kernel));
}
