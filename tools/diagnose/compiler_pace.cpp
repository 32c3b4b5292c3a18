#include "diagnose/compiler_pace.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Compilation;
using dump::Dump;
using dump::Glimpse;

constexpr double busy_share = 0.02;
constexpr std::ptrdiff_t glimpses_to_linger = 3;
constexpr double time_to_loop = 600;  // A pass that is merely quadratic can stay in one loop for minutes.

template <class Reading>
bool was_busy(const Reading& earlier, const Reading& later) {
  return later.cpu_seconds - earlier.cpu_seconds > busy_share * (later.at - earlier.at);
}

const dump::Thread* thread_of(const Dump& dump, const Compilation& compilation) {
  if (compilation.pid == dump.process.pid) return dump::find_thread(dump, compilation.thread);
  const dump::Child* child = dump::find_by(dump.children, &dump::Child::pid, compilation.pid);
  return child == nullptr ? nullptr : dump::find_by(child->threads, &dump::Thread::id, compilation.thread);
}

// Whether a child of its process is awake, or another thread that it may be waiting for.
bool others_work(const Dump& dump, const Compilation& compilation, const dump::Thread& thread) {
  const auto is_active = [](const dump::Thread& one) { return one.state == "running"; };
  const auto works = [&](const dump::Child& child) {
    return child.pid != compilation.pid && std::ranges::any_of(child.threads, is_active);
  };
  const auto& usage = dump.process.usage;
  const bool threads_work = compilation.pid == dump.process.pid && usage.size() >= 2 &&
                            was_busy(usage.end()[-2], usage.back()) && thread.system_call == "futex" &&
                            std::ranges::any_of(dump.threads, [&](const dump::Thread& other) {
                              return is_active(other) && !dump::is_cuhang_thread(other.name);
                            });
  const bool is_parent = dump::find_by(dump.children, &dump::Child::parent, compilation.pid) != nullptr;
  return threads_work ||
         (is_parent && (thread.system_call.starts_with("wait") || std::ranges::any_of(dump.children, works)));
}

Pace pace_of_sleeper(const Dump& dump, const Compilation& compilation, const dump::Thread& thread) {
  if (others_work(dump, compilation, thread))
    return {Pace::Kind::delegating, "It waits for other threads or processes."};
  const std::string place = thread.state == "stopped"    ? "stopped by a signal"
                            : thread.system_call.empty() ? "in the kernel"
                                                         : "in " + thread.system_call;
  return {Pace::Kind::blocked,
          fmt::format("It is blocked, {}{}, and uses no CPU.", place, thread.file.empty() ? "" : " on " + thread.file)};
}

// Where the samples differ only in their innermost frame, chance decides whether that is among the shared ones.
bool stands_still(const Dump& dump, const Glimpse& earlier, const Glimpse& last) {
  if (!earlier.stack || !last.stack) return false;
  const dump::Stack& one = dump.code.stacks[*earlier.stack];
  const dump::Stack& other = dump.code.stacks[*last.stack];
  const auto [left, right] = std::mismatch(one.rbegin(), one.rend(), other.rbegin(), other.rend());
  const std::ptrdiff_t slack = earlier.tight && last.tight ? 1 : 0;
  const auto [low, high] = std::minmax(earlier.resident_bytes, last.resident_bytes);
  return one.rend() - left <= slack && other.rend() - right <= slack &&
         high - low <= std::max<std::uint64_t>(high / 1000, 256 << 10);
}

std::string work_text(const std::vector<Glimpse>& glimpses) {
  const Glimpse& first = glimpses.front();
  const Glimpse& last = glimpses.back();
  if (glimpses.size() == 1)
    return fmt::format("It is busy on the CPU, with {} in use.", dump::bytes_text(last.resident_bytes));
  return fmt::format("It is working: in the last {} it used {} of CPU time, and memory went from {} to {}.",
                     dump::duration_text(last.at - first.at), dump::duration_text(last.cpu_seconds - first.cpu_seconds),
                     dump::bytes_text(first.resident_bytes), dump::bytes_text(last.resident_bytes));
}

Pace pace_of_busy(const Dump& dump, const std::vector<Glimpse>& glimpses) {
  const Glimpse& last = glimpses.back();
  const auto moved = std::find_if(glimpses.rbegin(), glimpses.rend(),
                                  [&](const Glimpse& glimpse) { return !stands_still(dump, glimpse, last); });
  if (moved - glimpses.rbegin() < glimpses_to_linger) return {Pace::Kind::working, work_text(glimpses)};
  const double span = last.at - moved.base()->at;
  const bool tight = std::all_of(glimpses.rbegin(), moved, [](const Glimpse& glimpse) { return glimpse.tight; });
  const bool loops = tight && span >= time_to_loop;
  return {
      loops ? Pace::Kind::looping : Pace::Kind::lingering,
      fmt::format("It {} looping: for {} it has been busy {}, and its memory has not changed.", loops ? "is" : "may be",
                  dump::duration_text(span), tight ? "in one short stretch of code" : "under the same frames")};
}

}  // namespace

Pace pace_of(const Dump& dump, const Compilation& compilation) {
  const dump::Thread* thread = thread_of(dump, compilation);
  const std::vector<Glimpse>& glimpses = compilation.glimpses;
  if (thread == nullptr || glimpses.empty()) return {};
  const bool is_awake = thread->state == "running" || thread->motion == dump::Motion::moving;
  const bool is_idle = !is_awake && (glimpses.size() == 1 || !was_busy(glimpses.end()[-2], glimpses.back()));
  // At a first glimpse, only samples that all agree show that the sleep is more than a moment's.
  if (is_idle && (glimpses.size() > 1 || glimpses.back().tight)) return pace_of_sleeper(dump, compilation, *thread);
  if (!is_awake && others_work(dump, compilation, *thread)) return pace_of_sleeper(dump, compilation, *thread);
  return is_idle ? Pace{} : pace_of_busy(dump, glimpses);
}

}  // namespace cuhang::diagnose
