// What a tool costs on the GPU: time between launches, and overlap lost.
#include "harness.cuh"
#include "spin.cuh"

namespace bench {
namespace {

struct Gate {
  int open;
  int opened_in_time;
  unsigned long long start;
  unsigned long long end;
};

__device__ void stay_busy(unsigned microseconds) {
  const auto end = nanoseconds() + microseconds * 1000ULL;
  while (nanoseconds() < end) {
  }
}

__global__ void hold(volatile Gate* gate) {
  spin_until(&gate->open, 1, 0.1);
  gate->opened_in_time = gate->open;
  gate->start = nanoseconds();
}

__global__ void stamp(volatile Gate* gate) { gate->end = nanoseconds(); }

__global__ void busy(unsigned microseconds) { stay_busy(microseconds); }

// All of its work may overlap the kernel before it.
__global__ void dependent(unsigned microseconds) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
  stay_busy(microseconds);
  cudaGridDependencySynchronize();
#endif
}

// The launches wait behind a gate until all are queued, so that the host's speed plays no part.
double gated_batch(volatile Gate* gate, cudaStream_t stream, void (*launch)(cudaStream_t)) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    gate->open = 0;
    hold<<<1, 1, 0, stream>>>(gate);
    for (int i = 0; i < batch_size; ++i) launch(stream);
    stamp<<<1, 1, 0, stream>>>(gate);
    gate->open = 1;
    drain();
    if (gate->opened_in_time) return static_cast<double>(gate->end - gate->start) / 1000 / batch_size;
  }
  fail("launches blocked behind the gate kernel");
}

Sampler gpu_time(Stream stream, void (*launch)(cudaStream_t)) {
  preload(stamp);
  launch(stream.get());
  drain();
  return [stream, launch, gate = pinned_memory(sizeof(Gate))] {
    return median_of(5, [&] { return gated_batch(static_cast<Gate*>(gate.get()), stream.get(), launch); });
  };
}

void launch_dependent(cudaStream_t stream) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = config.blockDim = dim3(1);
  config.stream = stream;
  config.attrs = &attribute;
  config.numAttrs = 1;
  queue(stream, [&] { check(cudaLaunchKernelEx(&config, dependent, 10U)); });
}

Sampler dependent_launches() {
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major < 9) fail("dependent launches need compute capability 9.0");
  return gpu_time(make_stream(), launch_dependent);
}

void launch_millisecond(const Stream& stream) {
  queue(stream.get(), [&] { busy<<<1, 1, 0, stream.get()>>>(1000); });
}

void copy(const Memory& to, const Memory& from, size_t bytes, const Stream& stream) {
  queue(stream.get(), [&] { cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDefault, stream.get()); });
}

template <class Work>
double time_to_finish(Work work) {
  return median_of(3, [&] {
    const double start = now();
    work();
    drain();
    return now() - start;
  });
}

Sampler overlapping_streams() {
  return [streams = make_streams(16)] {
    return time_to_finish([&] { std::for_each(streams.begin(), streams.end(), launch_millisecond); });
  };
}

// The copies are shorter than the kernel, so the result is the kernel's time unless overlap is lost.
Sampler overlapping_copies() {
  constexpr size_t bytes = 8 << 20;
  const std::vector<Memory> host{pinned_memory(bytes), pinned_memory(bytes)};
  const std::vector<Memory> device{device_memory(bytes), device_memory(bytes)};
  return [host, device, streams = make_streams(3)] {
    return time_to_finish([&] {
      launch_millisecond(streams[0]);
      copy(device[0], host[0], bytes, streams[1]);
      copy(host[1], device[1], bytes, streams[2]);
    });
  };
}

}  // namespace

void add_gpu_time_rows(Rows& rows) {
  rows["gpu_own"] = [] { return gpu_time(make_stream(), launch_empty); };
  rows["gpu_legacy"] = [] { return gpu_time(nullptr, launch_empty); };
  rows["dependent"] = dependent_launches;
  rows["streams"] = overlapping_streams;
  rows["copies"] = overlapping_copies;
}

}  // namespace bench
