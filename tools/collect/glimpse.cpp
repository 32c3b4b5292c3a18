#include "collect/glimpse.hpp"

#include <set>
#include <thread>

#include "collect/native/lineage.hpp"
#include "collect/native/usage.hpp"

namespace cuhang::collect {
namespace {

using namespace std::chrono_literals;
using Addresses = std::vector<native::Address>;

constexpr int samples_taken = 8;
constexpr auto between_samples = 23ms;  // Out of step with the scheduler's tick.
constexpr auto time_allowed = 2s;
constexpr std::uint64_t short_stretch = 1024;

struct Sampled {
  pid_t tid = 0;
  std::vector<Addresses> samples;
};

pid_t task_of(const Worker& worker) {
  for (const pid_t tid : native::list_tasks(worker.pid)) {
    const auto status = native::read_task_status(tid);
    if (status && status->own_id == worker.compilation->thread) return tid;
  }
  return 0;
}

// Not a common prefix: a deep recursion has its middle cut out, at a different place each time.
dump::Stack shared_frames(const std::vector<dump::Stack>& stacks) {
  dump::Stack shared;
  std::set<std::size_t> seen;
  for (const std::size_t frame : stacks.front()) {
    const auto holds = [&](const dump::Stack& stack) { return std::ranges::find(stack, frame) != stack.end(); };
    if (seen.insert(frame).second && std::ranges::all_of(stacks, holds)) shared.push_back(frame);
  }
  return shared;
}

bool is_tight(const std::vector<Addresses>& samples) {
  const Addresses& first = samples.front();
  return samples.size() > 2 && std::ranges::all_of(samples, [&](const Addresses& other) {
           const auto [low, high] = std::minmax(first.front().offset, other.front().offset);
           return other.front().path == first.front().path && high - low <= short_stretch &&
                  std::equal(first.begin() + 1, first.end(), other.begin() + 1, other.end());
         });
}

void describe_samples(dump::Glimpse& glimpse, const std::vector<Addresses>& samples, const Naming& naming) {
  glimpse.samples = samples.size();
  if (samples.empty()) return;
  glimpse.depth = std::ranges::max(samples, {}, &Addresses::size).size();
  glimpse.tight = is_tight(samples);
  if (const dump::Stack shared = shared_frames(naming.symbolizer.resolve(samples)); !shared.empty())
    glimpse.stack = naming.table.stack(shared);
}

void sample(std::span<const Worker> workers, std::span<Sampled> sampled) {
  std::map<pid_t, native::Glancer> glancers;
  const auto deadline = std::chrono::steady_clock::now() + time_allowed;
  for (int round = 0; round < samples_taken && std::chrono::steady_clock::now() < deadline; ++round) {
    if (round != 0) std::this_thread::sleep_for(between_samples);
    for (std::size_t i = 0; i < workers.size(); ++i) {
      if (sampled[i].tid == 0) continue;
      native::Glancer& glancer = glancers.try_emplace(workers[i].pid, workers[i].pid).first->second;
      for (native::ThreadSnapshot& snapshot : glancer.glance({sampled[i].tid})) {
        if (!snapshot.addresses.empty()) sampled[i].samples.push_back(std::move(snapshot.addresses));
      }
    }
  }
}

}  // namespace

void take_glimpses(std::span<const Worker> workers, double at, const Naming& naming) {
  std::vector<Sampled> sampled;
  for (const Worker& worker : workers) {
    const auto usage = native::usage_of(worker.pid);
    const pid_t tid = sampled.emplace_back(Sampled{usage ? task_of(worker) : 0}).tid;
    if (tid == 0) continue;
    const bool is_program = worker.compilation->compiler == dump::Compiler::program;
    worker.compilation->glimpses.push_back(
        {at, is_program ? usage->cpu_seconds : native::standing_of(tid).cpu_seconds, usage->resident_bytes});
  }
  if (!workers.empty()) sample(workers, sampled);
  for (std::size_t i = 0; i < workers.size(); ++i) {
    if (sampled[i].tid != 0) describe_samples(workers[i].compilation->glimpses.back(), sampled[i].samples, naming);
  }
}

}  // namespace cuhang::collect
