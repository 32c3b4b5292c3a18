// A stream of a green context, used while that context is current and while the primary one is. A marker must
// belong to its stream's context, whichever is current.
// expect: kernel_stuck await_partner
// not: prepare follow
// build: -lcuda
// operations: 2 finished prepare
// operations: 1 stuck await_partner
// operations: 2 queued follow
#include "green_context.cuh"
#include "spin.cuh"

__global__ void on_whole_gpu(int* out) { ++*out; }
__global__ void prepare(int* out) { ++*out; }
__global__ void await_partner(int* never) { spin_until(never, 1); }
__global__ void follow(int* out) { ++*out; }

int main() {
  int* words = device_words();
  on_whole_gpu<<<1, 1>>>(words + 1);
  require(cudaDeviceSynchronize());

  CUgreenCtx green = make_green_context();
  CUcontext context;
  CUstream stream;
  require(cuCtxFromGreenCtx(&context, green));
  require(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  require(cuCtxPushCurrent(context));
  preload(follow);
  prepare<<<1, 1, 0, stream>>>(words + 1);
  require(cuCtxPopCurrent(&context));

  preload(follow);
  prepare<<<1, 1, 0, stream>>>(words + 1);
  await_partner<<<1, 1, 0, stream>>>(words);
  for (int i = 0; i < 2; ++i) follow<<<1, 1, 0, stream>>>(words + 1);
  require(cudaGetLastError());
  return cudaStreamSynchronize(stream);
}
