// Built for an older GPU only, so the driver compiles the PTX at the first launch, with its cache switched off.
// expect: compiling cuLibraryLoadData
// build: -gencode arch=compute_75,code=compute_75
// env: CUDA_CACHE_DISABLE=1
// shows: built for compute_75
// shows: CUDA_CACHE_DISABLE
#include <unistd.h>

// Inline PTX costs nvcc almost nothing, and the driver minutes.
#define STEP                                                                                                         \
  "{ .reg .pred p; mad.lo.u64 %0, %0, %1, 7; setp.lt.u64 p, %0, %1; @p bra ON; st.u64 [%0], %1; ld.u64 %1, [%0+8]; " \
  "ON: }\n"
#define TIMES_10(x) x x x x x x x x x x

__global__ void mix(unsigned long long* v) {
  unsigned long long a = v[0];
  unsigned long long b = v[1];
  TIMES_10(TIMES_10(asm volatile(TIMES_10(TIMES_10(STEP STEP STEP)) : "+l"(a), "+l"(b));))
  v[0] = a + b;
}

int main() {
  alarm(120);
  mix<<<1, 1>>>(nullptr);
  return cudaDeviceSynchronize();
}
