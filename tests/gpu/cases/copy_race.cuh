// One thread launches a kernel and releases it on the next line, while another keeps copying to and from pageable
// memory. Such a copy holds the driver's locks while it waits for that kernel, so any driver call that a tool adds
// between the launch and the release can block for ever.
#pragma once
#include <atomic>
#include <chrono>
#include <thread>

#include "spin.cuh"

__global__ void await_round(int* released, int round) { spin_until(released, round); }

// Its pauses let a launch on the legacy stream, which needs the driver's lock alone, have its turn.
inline void keep_copying(cudaStream_t stream, int* words, const std::atomic<bool>& done) {
  for (int round = 0, pageable = 0; !done; ++round) {
    require(cudaMemcpyAsync(words, &round, sizeof round, cudaMemcpyHostToDevice, stream));
    require(cudaMemcpyAsync(&pageable, words, sizeof pageable, cudaMemcpyDeviceToHost, stream));
    require(pageable != round);
    if (round % 16 == 0) usleep(20);
  }
}

inline void race(cudaStream_t launches, cudaStream_t copies) {
  int* released = mapped_word();
  int* words = device_words();
  std::atomic<bool> done{false};
  preload(await_round);
  std::thread copier([&] { keep_copying(copies, words, done); });
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  for (int round = 1; std::chrono::steady_clock::now() < end; ++round) {
    await_round<<<1, 1, 0, launches>>>(released, round);
    *static_cast<volatile int*>(released) = round;
    require(cudaStreamSynchronize(launches));
  }
  done = true;
  copier.join();
}

inline cudaStream_t blocking_stream() {
  cudaStream_t stream;
  require(cudaStreamCreate(&stream));
  return stream;
}
