// Host time for a launch in programs of unusual shape.
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <thread>

#include "harness.cuh"

namespace bench {
namespace {

Sampler many_streams() {
  return [streams = make_streams(1000)] {
    size_t next = 0;
    return host_time([&] { launch_empty(streams[next++ % streams.size()].get()); }, 1000, 3);
  };
}

Sampler many_threads() {
  return [streams = make_streams(256)] {
    return host_time_on_threads(256, 16, [&](int thread) { launch_empty(streams[thread].get()); });
  };
}

__attribute__((noinline)) double launch_from_depth(int frames, cudaStream_t stream) {
  if (frames == 0) return host_time([&] { launch_empty(stream); });
  volatile double result = launch_from_depth(frames - 1, stream);  // Not a tail call: each frame must stay.
  return result;
}

Sampler deep_stack() {
  return [stream = make_stream()] { return launch_from_depth(200, stream.get()); };
}

Sampler thread_churn() {
  return [stream = make_stream()] { return host_time([&] { std::thread(launch_empty, stream.get()).join(); }, 50, 3); };
}

Sampler stream_churn() {
  return [] { return host_time([] { launch_empty(make_stream().get()); }, 50, 3); };
}

#if CUDART_VERSION >= 12080
// The image holds kernels_000_100 to kernels_000_599. Renaming them in each copy of it yields many distinct kernels
// in a moment, where compiling that many would take minutes.
void load_renamed(std::string image, int copy, std::vector<cudaKernel_t>& kernels) {
  const std::string original = "kernels_000_";
  const std::string prefix = "kernels_" + std::to_string(100 + copy) + "_";
  for (size_t at = image.find(original); at != std::string::npos; at = image.find(original, at)) {
    image.replace(at, prefix.size(), prefix);
  }
  cudaLibrary_t library;
  check(cudaLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  for (int number = 100; number < 600; ++number) {
    check(cudaLibraryGetKernel(&kernels.emplace_back(), library, (prefix + std::to_string(number)).c_str()));
  }
}

Sampler many_kernels() {
  const char* path = std::getenv("BENCH_KERNELS");
  std::ifstream file(path ? path : "", std::ios::binary);
  const std::string image(std::istreambuf_iterator<char>(file), {});
  if (image.empty()) fail("BENCH_KERNELS does not name the cubin of kernels.cu");
  std::vector<cudaKernel_t> kernels;
  for (int copy = 0; copy < 100; ++copy) load_renamed(image, copy, kernels);

  auto launch_next = [kernels, stream = make_stream(), next = size_t{0}]() mutable {
    const void* kernel = kernels[next++ % kernels.size()];
    check(cudaLaunchKernel(kernel, dim3(1), dim3(1), nullptr, 0, stream.get()));
  };
  for (size_t i = 0; i < kernels.size(); ++i) launch_next();
  drain();
  return [launch_next]() mutable { return host_time(std::ref(launch_next)); };
}
#else
Sampler many_kernels() { fail("loading kernels through the runtime needs CUDA 12.8"); }
#endif

}  // namespace

void add_shape_rows(Rows& rows) {
  rows["1000_streams"] = many_streams;
  rows["256_threads"] = many_threads;
  rows["200_frames"] = deep_stack;
  rows["thread_churn"] = thread_churn;
  rows["stream_churn"] = stream_churn;
  rows["50000_kernels"] = many_kernels;
}

}  // namespace bench
