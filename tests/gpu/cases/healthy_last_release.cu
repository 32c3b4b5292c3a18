// The last release of a primary context waits, for twice the timeout, behind a queue that keeps advancing.
// expect: none
// build: -x c++ -cudart none -lcuda
#include <cuda.h>

constexpr char slice_ptx[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry ten_milliseconds() {
  .reg .u64 now, deadline;
  .reg .pred waiting;
  mov.u64 deadline, %globaltimer;
  add.u64 deadline, deadline, 10000000;
again:
  mov.u64 now, %globaltimer;
  setp.lt.u64 waiting, now, deadline;
  @waiting bra again;
  ret;
}
)";

int main() {
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
  if (cuModuleLoadData(&module, slice_ptx) || cuModuleGetFunction(&kernel, module, "ten_milliseconds")) return 2;
  for (int i = 0; i < 600; ++i) {
    if (cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr)) return 3;
  }
  return cuDevicePrimaryCtxRelease(0);
}
