// A consumer spins and its thread sits in a copy, holding that stream's lock, until another thread launches the
// producer. A tool that touches the consumer's stream, or the whole context, from the producer's thread deadlocks.
// expect: none
#include <atomic>
#include <thread>

#include "spin.cuh"

constexpr int rounds = 3000;

__global__ void nothing() {}
__global__ void produce(volatile int* word, int round) { *word = round; }
__global__ void consume(int* word, int round) { spin_until(word, round); }

int main() {
  int* word = device_words();
  cudaStream_t consumers = own_stream();
  cudaStream_t producers = own_stream();
  produce<<<1, 1, 0, producers>>>(word, 0);
  consume<<<1, 1, 0, consumers>>>(word, 0);
  nothing<<<1, 1, 0, consumers>>>();
  require(cudaDeviceSynchronize());

  std::atomic<int> wanted{0};
  std::thread producer([&] {
    require(cudaSetDevice(0));
    for (int round = 1; round <= rounds; ++round) {
      while (wanted < round) std::this_thread::yield();
      if (round % 2 == 0) usleep(round % 100);  // Before the copy begins in some rounds, and well into it in others.
      produce<<<1, 1, 0, producers>>>(word, round);
    }
  });
  for (int round = 1, seen = 0; round <= rounds; ++round) {
    for (int i = 0; i < round % 3; ++i) nothing<<<1, 1, 0, consumers>>>();
    consume<<<1, 1, 0, consumers>>>(word, round);
    wanted = round;
    require(cudaMemcpyAsync(&seen, word, sizeof seen, cudaMemcpyDeviceToHost, consumers));
    require(seen != round);
  }
  producer.join();
  return cudaDeviceSynchronize();
}
