// Usage: soak THREADS CALLS
// Makes at least that many calls of many kinds, in ten equal rounds, and prints its resident kilobytes after each.
#include <atomic>
#include <barrier>
#include <vector>

#include "../programs/scenario.hpp"

namespace {

CUfunction kernel = nullptr;
CUstream common = nullptr;
CUdeviceptr word = 0;
std::atomic<long> calls = 0;

// What a program makes and destroys all the time, each of which cuhang keeps track of.
long churn(CUstream& stream, CUevent& event) {
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  check(cuStreamDestroy(stream));
  check(cuEventDestroy(event));
  stream = make_stream();
  event = make_event();
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  launch(kernel, stream);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  check(cuGraphLaunch(replay, stream));
  check(cuGraphExecDestroy(replay));
  check(cuGraphDestroy(graph));
  check(cuMemFree(device_word()));
  return 13;
}

long batch(CUstream stream, CUevent event) {
  for (int i = 0; i < 40; ++i) launch(kernel, stream);
  for (int i = 0; i < 4; ++i) launch(kernel, i % 2 == 0 ? CU_STREAM_PER_THREAD : common);
  check(cuMemsetD32Async(word, 0, 1, stream));
  check(cuMemcpyDtoDAsync(word, word, 4, stream));
  check(cuEventRecord(event, stream));
  check(cuStreamWaitEvent(common, event, 0));
  cuEventQuery(event);
  check(cuStreamSynchronize(stream));
  return 50;
}

void print_memory() noexcept {
  long pages = 0;
  std::FILE* file = std::fopen("/proc/self/statm", "r");
  expect(std::fscanf(file, "%*d %ld", &pages) == 1);
  std::fclose(file);
  std::printf("%ld %ld\n", calls.load(), pages * (sysconf(_SC_PAGESIZE) / 1024));
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 3);
  const long total = std::atol(argv[2]);
  std::vector<std::thread> threads(std::atoi(argv[1]));
  use_device();
  kernel = load_kernel("add", "step");
  common = make_stream();
  word = device_word();
  std::barrier end_of_round(std::ssize(threads), print_memory);
  const auto work = [&] {
    CUstream stream = make_stream();
    CUevent event = make_event();
    for (long round = 1; round <= 10; ++round) {
      const long share = total / 10 / std::ssize(threads) + 1;
      long made = 0;
      for (long turn = 0; made < share; ++turn) made += turn % 20 == 0 ? churn(stream, event) : batch(stream, event);
      calls += made;
      end_of_round.arrive_and_wait();
    }
  };
  for (std::thread& thread : threads) thread = in_thread(work);
  for (std::thread& thread : threads) thread.join();
}
