#include "harness.cuh"

#include <sched.h>

#include <barrier>
#include <cstdlib>
#include <thread>

namespace bench {
namespace {

__global__ void empty() {}

// A new thread inherits the CPUs that the driver script allows. It takes one for itself if there are enough.
void take_own_cpu(int index, int threads) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < threads) return;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed) || index-- > 0) continue;
    CPU_ZERO(&allowed);
    CPU_SET(cpu, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return;
  }
}

}  // namespace

const bool use_event_pairs = std::getenv("BENCH_EVENT_PAIRS") != nullptr;

Stream make_stream() {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

std::vector<Stream> make_streams(int count) {
  std::vector<Stream> streams(count);
  std::generate(streams.begin(), streams.end(), make_stream);
  return streams;
}

Event make_event(unsigned flags) {
  cudaEvent_t event;
  check(cudaEventCreateWithFlags(&event, flags));
  return {event, cudaEventDestroy};
}

Memory device_memory(size_t bytes) {
  void* memory;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

Memory pinned_memory(size_t bytes) {
  void* memory;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
  return {memory, cudaFreeHost};
}

void drain() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

void record_timed_event(cudaStream_t stream) {
  thread_local std::vector<Event> pool(128);
  thread_local size_t next = 0;
  Event& event = pool[next++ % pool.size()];
  if (!event) event = make_event(cudaEventDefault);
  cudaEventRecord(event.get(), stream);
}

void launch_empty(cudaStream_t stream) {
  queue(stream, [&] { empty<<<1, 1, 0, stream>>>(); });
}

double median_after_first(std::vector<double> batches) {
  std::sort(batches.begin() + 1, batches.end());
  return batches[1 + (batches.size() - 1) / 2];
}

double host_time_on_threads(int threads, int calls, const std::function<void(int)>& call) {
  constexpr int batch_count = 4;
  std::vector<double> batches;
  double start = now();
  auto end_batch = [&]() noexcept {
    batches.push_back((now() - start) / (threads * calls));
    drain();
    start = now();
  };
  std::barrier batch_done(threads, end_batch);
  auto work = [&](int index) {
    take_own_cpu(index, threads);
    for (int batch = 0; batch < batch_count; ++batch) {
      for (int i = 0; i < calls; ++i) call(index);
      check(cudaGetLastError());
      batch_done.arrive_and_wait();
    }
  };
  std::vector<std::thread> team;
  for (int index = 0; index < threads; ++index) team.emplace_back(work, index);
  for (auto& thread : team) thread.join();
  return median_after_first(batches);
}

}  // namespace bench
