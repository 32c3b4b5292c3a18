// What the rows of the CUDA worker share. Results are in microseconds unless a row says otherwise.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace bench {

// Setting a row up yields its sampler, which owns whatever the row needs and lives until another row is asked for.
using Sampler = std::function<double()>;
using Rows = std::map<std::string, std::function<Sampler()>>;

void add_launch_rows(Rows& rows);
void add_gpu_time_rows(Rows& rows);
void add_call_rows(Rows& rows);
void add_shape_rows(Rows& rows);
void add_footprint_rows(Rows& rows);

// Tells the driver script and exits: most CUDA errors are sticky, so the next row gets a fresh process.
[[noreturn]] void fail(const std::string& reason);

inline void check(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorName(error));
}

using Stream = std::shared_ptr<CUstream_st>;
using Event = std::shared_ptr<CUevent_st>;
using Memory = std::shared_ptr<void>;

Stream make_stream();
std::vector<Stream> make_streams(int count);
Event make_event(unsigned flags = cudaEventDisableTiming);
Memory device_memory(size_t bytes);
Memory pinned_memory(size_t bytes);

// Waits for the GPU, and fails if any call of this thread has.
void drain();

extern const bool use_event_pairs;
void record_timed_event(cudaStream_t stream);

// Queues one operation, between two timed events in the mode that measures those.
template <class Operation>
void queue(cudaStream_t stream, Operation operation) {
  if (use_event_pairs) record_timed_event(stream);
  operation();
  if (use_event_pairs) record_timed_event(stream);
}

void launch_empty(cudaStream_t stream);
void launch_on_per_thread_default_stream();

// With two events each, this many operations still fit a stream's queue of about 1,000.
inline constexpr int batch_size = 200;

inline double now() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The first batch is left out: it pays for the GPU's switch from the process that was measured before.
double median_after_first(std::vector<double> batches);

template <class Batch>
double median_of(int count, Batch batch) {
  std::vector<double> batches;
  for (int i = 0; i <= count; ++i) batches.push_back(batch());
  return median_after_first(batches);
}

// Host time for one call. The GPU catches up between batches, off the clock.
template <class Call>
double host_time(Call call, int calls = batch_size, int batches = 9) {
  return median_of(batches, [&] {
    const double start = now();
    for (int i = 0; i < calls; ++i) call();
    const double elapsed = now() - start;
    drain();
    return elapsed / calls;
  });
}

// Wall time for one call while `threads` threads each make `calls` of them. The call is given its thread's index.
double host_time_on_threads(int threads, int calls, const std::function<void(int)>& call);

}  // namespace bench
