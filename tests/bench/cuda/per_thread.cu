// Compiled with --default-stream per-thread, so that the launch takes the driver's per-thread entry point.
#include "harness.cuh"

namespace bench {
namespace {

__global__ void empty_per_thread() {}

}  // namespace

void launch_on_per_thread_default_stream() {
  queue(cudaStreamPerThread, [] { empty_per_thread<<<1, 1>>>(); });
}

}  // namespace bench
