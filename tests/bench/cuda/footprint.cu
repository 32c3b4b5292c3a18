// Memory in megabytes, and CPU time while idle as a percentage of one core.
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <thread>

#include "harness.cuh"

namespace bench {
namespace {

constexpr double megabyte = 1 << 20;

void work(int calls) {
  const Stream stream = make_stream();
  const Event event = make_event();
  for (int made = 0; made < calls; made += 4) {
    launch_empty(stream.get());
    cudaEventRecord(event.get(), stream.get());
    cudaStreamWaitEvent(stream.get(), event.get());
    if (cudaEventQuery(event.get()) == cudaErrorNotReady) cudaGetLastError();
  }
  check(cudaStreamSynchronize(stream.get()));
}

double resident_now() {
  double size = 0, pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> size >> pages)) fail("cannot read /proc/self/statm");
  return pages * sysconf(_SC_PAGESIZE) / megabyte;
}

double resident() {
  work(40'000);
  return resident_now();
}

double growth() {
  const double before = resident();
  work(1'000'000);
  return resident_now() - before;
}

double shared() {
  double bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" /dev/shm/cuhang-") == line.npos && line.find(" /memfd:cuhang") == line.npos) continue;
    bytes += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes / megabyte;
}

double idle_cpu() {
  using namespace std::chrono_literals;
  work(400);
  std::this_thread::sleep_for(500ms);
  const double start = now();
  const std::clock_t used = std::clock();
  std::this_thread::sleep_for(2s);
  return 100 * (1e6 * (std::clock() - used) / CLOCKS_PER_SEC) / (now() - start);
}

}  // namespace

void add_footprint_rows(Rows& rows) {
  rows["resident"] = [] { return Sampler(resident); };
  rows["growth"] = [] { return Sampler(growth); };
  rows["shared"] = [] { return Sampler(shared); };
  rows["idle_cpu"] = [] { return Sampler(idle_cpu); };
}

}  // namespace bench
