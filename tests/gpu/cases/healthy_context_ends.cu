// Contexts, green ones too, are made, used and ended with work in flight while another thread launches. Then the
// device is reset and all begins again. A marker dies with its context, and its handle is given out anew.
// expect: none
// build: -lcuda
#include <atomic>
#include <thread>

#include "green_context.cuh"
#include "spin.cuh"

__global__ void count(int* out) { atomicAdd(out, 1); }
__global__ void linger(int* never) { spin_until(never, -1, 0.001); }

void count_and_check(cudaStream_t stream, int* counter) {
  constexpr int launches = 100;
  int total = 0;
  require(cudaMemsetAsync(counter, 0, sizeof total, stream));
  for (int i = 0; i < launches; ++i) count<<<1, 1, 0, stream>>>(counter);
  require(cudaMemcpyAsync(&total, counter, sizeof total, cudaMemcpyDeviceToHost, stream));
  require(cudaStreamSynchronize(stream));
  require(total != launches);
}

void leave_work(cudaStream_t stream, int* word) {
  for (int i = 0; i < 20; ++i) linger<<<1, 1, 0, stream>>>(word);
  require(cudaGetLastError());
}

void use_own_context() {
  CUcontext context;
  require(cuCtxCreate(&context, nullptr, 0, 0));
  int* counter = device_words();
  count_and_check(cudaStreamLegacy, counter);
  leave_work(own_stream(), counter);
  require(cuCtxDestroy(context));
}

void use_green_context(int* counter) {
  CUgreenCtx green = make_green_context();
  CUstream stream;
  require(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  count_and_check(stream, counter);
  leave_work(stream, counter);
  require(cuStreamSynchronize(stream));
  require(cuStreamDestroy(stream));
  require(cuGreenCtxDestroy(green));
}

int main() {
  for (int life = 0; life < 3; ++life) {
    int* counters = device_words();
    std::atomic<bool> done{false};
    std::thread steady([&, stream = own_stream()] {
      while (!done) count_and_check(stream, counters + 1);
    });
    for (int round = 0; round < 3; ++round) {
      use_own_context();
      use_green_context(counters);
    }
    done = true;
    steady.join();
    leave_work(cudaStreamLegacy, counters);
    require(cudaDeviceReset());
  }
}
