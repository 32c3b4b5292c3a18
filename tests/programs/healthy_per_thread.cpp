// Two kernels can end only side by side, each on the stream that a null handle names in its own thread.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "scenario.hpp"

int main() {
  use_device();
  int arrived = 0;
  const auto take_part = [&](CUfunction kernel, bool configured) {
    int* word = &arrived;
    int parties = 2;
    void* parameters[] = {&word, &parties};
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1};
    check(configured ? cuLaunchKernelEx(&config, kernel, parameters, nullptr)
                     : try_launch(kernel, nullptr, word, parties));
    check(cuStreamSynchronize(nullptr));
  };
  for (const bool configured : {false, true}) {
    CUfunction left = load_kernel("meet", "left");
    CUfunction right = load_kernel("meet", "right");
    std::thread other = in_thread([&] { take_part(left, configured); });
    take_part(right, configured);
    other.join();
  }
  std::printf("%d\n", arrived);
}
