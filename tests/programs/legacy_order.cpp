// A copy on the legacy stream waits for a stuck kernel on a blocking stream, past an innocent kernel of its own.
// An older kernel on a non-blocking stream is as endless, but nothing waits for it.
#include "program.hpp"

int main() {
  use_device();
  CUdeviceptr result = 0;
  int host = 0;
  check(cuMemAlloc(&result, sizeof host));
  CUfunction pipeline = load_kernel("spin", "pipeline");
  CUfunction innocent = load_kernel("add", "innocent");
  launch(load_kernel("spin", "bystander"), make_stream());
  launch(pipeline, make_stream(CU_STREAM_DEFAULT));
  launch(innocent);
  check(cuMemcpyDtoH(&host, result, sizeof host));
}
