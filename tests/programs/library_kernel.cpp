// The stuck kernel is a library's, has a mangled name, runs on the second device and is launched with a configuration.
#include "program.hpp"

int main() {
  use_device(1);
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  check(cuLibraryLoadData(&library, "spin _Z8attn_bwdILi128EEvPii", nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cuLibraryGetKernel(&kernel, library, "_Z8attn_bwdILi128EEvPii"));
  const CUlaunchConfig config{600, 1, 1, 1024, 1, 1, 4096, make_stream()};
  CUevent done = make_event();
  check(cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), nullptr, nullptr));
  check(cuEventRecord(done, config.hStream));
  check(cuEventSynchronize(done));
}
