#include "diagnose/effort.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/host.hpp"
#include "diagnose/host_waits.hpp"
#include "dump/lookup.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Dump;
using dump::Thread;
using dump::Usage;

constexpr double shortest_window = 1;
constexpr double least_bytes_a_second = 1e5;
constexpr double least_cpu_share = 0.05;

// Only the latest stretch counts: a checkpoint that was written a minute ago excuses nothing now.
const Usage& start_of_window(const std::vector<Usage>& usage) {
  const auto found = std::find_if(usage.rbegin(), usage.rend(),
                                  [&](const Usage& each) { return usage.back().at - each.at >= shortest_window; });
  return found == usage.rend() ? usage.front() : *found;
}

// The progress threads of NCCL and MPI move about while they wait, and so does a main thread inside either.
bool computes(const Dump& dump, const Thread& thread) {
  if (thread.motion != dump::Motion::moving || dump::innermost_call(thread) != nullptr) return false;
  if (is_inside_nccl(dump, thread) || waits_for_other_ranks(dump, thread)) return false;
  const dump::Place place = dump::user_place(dump.code, thread.stack);
  return &thread == dump.threads.data() || !place.python.empty() || !place.native.empty();
}

std::string host_effort(const Dump& dump) {
  if (dump.process.usage.empty()) return "";
  const Usage& last = dump.process.usage.back();
  const Usage& first = start_of_window(dump.process.usage);
  const double seconds = last.at - first.at;
  if (seconds <= 0) return "";
  for (const auto& [verb, bytes] : {std::pair{"writing", &Usage::written_bytes}, {"reading", &Usage::read_bytes}}) {
    const double moved = static_cast<double>(last.*bytes) - static_cast<double>(first.*bytes);
    if (moved / std::max(seconds, shortest_window) >= least_bytes_a_second)
      return fmt::format("{} {:.1f} MB a second", verb, moved / seconds / 1e6);
  }
  const bool uses_cpu = (last.cpu_seconds - first.cpu_seconds) / seconds >= least_cpu_share;
  const bool moves = std::ranges::any_of(dump.threads, [&](const Thread& thread) { return computes(dump, thread); });
  return uses_cpu && moves ? "computing on the CPU" : "";
}

}  // namespace

std::string effort_of(const Dump& dump) {
  if (dump.process.state != dump::ProcessState::running) return "";
  if (std::string effort = host_effort(dump); !effort.empty()) return effort;
  if (dump.taken_at < dump.process.allowed_until.value_or(0)) return "in a section that it has declared to be long";
  if (dump.process.worked_at > 0 && dump.taken_at - dump.process.worked_at < least_idle_time) return working_on_gpu;
  const auto is_busy = [](const dump::Child& child) {
    return dump::find_by(child.threads, &Thread::motion, dump::Motion::moving) != nullptr;
  };
  const auto child = std::ranges::find_if(dump.children, is_busy);
  if (child == dump.children.end() || follow_main_thread(dump).end != Trail::End::working) return "";
  return fmt::format("waiting for its busy child process {} ({})", child->pid, child->name);
}

}  // namespace cuhang::diagnose
