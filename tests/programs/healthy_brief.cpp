// Does a little of everything, prints the result and exits with status 3.
#include "program.hpp"

int main() {
  use_device();
  CUdeviceptr memory = 0;
  int answer = 0;
  int total = 0;
  CUstream stream = make_stream(CU_STREAM_DEFAULT);
  check(cuMemAlloc(&memory, sizeof answer));
  check(cuMemsetD32Async(memory, 41, 1, stream));
  check(cuStreamWaitValue32(stream, memory, 41, CU_STREAM_WAIT_VALUE_EQ));
  launch(load_kernel("add", "increment"), stream, reinterpret_cast<int*>(memory));
  check(cuLaunchHostFunc(
      stream, [](void* word) { *static_cast<int*>(word) = 7; }, &total));
  check(cuMemcpyDtoH(&answer, memory, sizeof answer));
  check(cuMemFree(memory));
  std::printf("%d %d\n", answer, total);
  return 3;
}
