// Ranks that wait for each other in kernels of their own, or in those of an NCCL whose calls cannot be seen.
#include <fmt/format.h>

#include <algorithm>

#include "diagnose/effort.hpp"
#include "diagnose/job/rules.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose::job {
namespace {

// The most that sit in one kernel or graph. One that is named for communication goes before any other.
Processes largest_crowd(const Roll& roll) {
  std::map<std::string_view, Processes> crowds;
  for (const Digest* process : roll.processes()) {
    if (process->stuck_work && !roll.is_gone(*process)) crowds[process->stuck_work->signature].push_back(process);
  }
  const auto worth = [](const auto& entry) {
    return std::pair(entry.second.front()->stuck_work->communicates, entry.second.size());
  };
  return crowds.empty() ? Processes() : std::ranges::max_element(crowds, {}, worth)->second;
}

// Of those that are neither with the crowd nor waiting in an exchange, the ones with the surest cause. A rank that
// works or rests may belong to another replica of the model, so one whose host is stuck goes before it.
std::pair<Excuse, Processes> strays(const Roll& roll, const StuckWork& work) {
  std::map<std::pair<Excuse, int>, Processes> by_cause;
  for (const Digest* process : roll.processes()) {
    const bool sits =
        process->stuck_work && (process->stuck_work->signature == work.signature || process->stuck_work->communicates);
    const std::vector<int> ranks = roll.ranks_of({process});
    const bool is_rank = ranks.empty() ? process->uses_gpu : roll.with_rank(ranks.front()) == process;
    if (!is_rank || (!roll.is_gone(*process) && (sits || process->waited != 0))) continue;
    const int calm = !process->effort.empty() || process->has_exited ? 2
                     : process->own.state == dump::State::ok         ? 1
                                                                     : 0;
    by_cause[{excuse_of(roll, *process), calm}].push_back(process);
  }
  if (by_cause.empty()) return {};
  return {by_cause.begin()->first.first, by_cause.begin()->second};
}

// A kernel can also hang by itself, and on several ranks at once. Those that got past it then wait for them.
bool seems_to_wait(const Processes& crowd, Excuse excuse, const Processes& late) {
  if (crowd.front()->stuck_work->communicates || (excuse == Excuse::gone && !late.front()->has_exited)) return true;
  const bool went_on = late.front()->has_exited || excuse == Excuse::obliged || late.front()->effort == working_on_gpu;
  return crowd.size() > late.size() && !went_on;
}

Finding without_dumps(const Roll& roll, const std::string& waiters) {
  Finding finding{{dump::Kind::rank_missing, dump::State::stuck, numbered("rank", roll.absent())}};
  finding.verdict.ranks = roll.absent();
  finding.verdict.summary =
      fmt::format("{}. {} left no dump, and may have died or never got there, but a missing dump does not prove that.",
                  capitalized(waiters), capitalized(finding.verdict.culprit));
  finding.verdict.advice = "Look at the log and the host of each rank that left no dump.";
  return finding;
}

}  // namespace

Found same_kernel(const Evidence& evidence) {
  const Roll& roll = evidence.roll;
  const Processes crowd = largest_crowd(roll);
  if (crowd.empty()) return std::nullopt;
  const Digest& first = *crowd.front();
  const StuckWork& work = *first.stuck_work;
  const std::string waiters = who_waits(roll, crowd);
  const auto [excuse, late] = strays(roll, work);
  Finding finding;
  if (!late.empty() && seems_to_wait(crowd, excuse, late)) {
    finding = excuse == Excuse::own_work
                  ? own_verdict(roll, late)
                  : missing_ranks(roll, late, fmt::format("not reached {}, in which {}", work.name, waiters));
  } else if (late.empty() && !roll.absent().empty() &&
             (work.communicates || crowd.size() > std::max<std::size_t>(roll.absent().size(), 1))) {
    finding = without_dumps(roll, fmt::format("{} in {}", waiters, work.name));
  } else {
    return std::nullopt;
  }
  finding.verdict.stuck_for = first.own.stuck_for;
  if (!work.communicates) {
    finding.verdict.notes.push_back(
        fmt::format("cuhang infers that {} waits for other ranks. If it does not, it is stuck by itself.", work.name));
  }
  const std::string text =
      fmt::format("{} in {}, for {}", roll.name(crowd), work.name, dump::duration_text(first.own.stuck_for));
  finding.sightings.push_back(sighting_of("waiting", text, first, work.stack));
  return finding;
}

}  // namespace cuhang::diagnose::job
