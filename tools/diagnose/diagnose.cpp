#include "diagnose/diagnose.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/compiling.hpp"
#include "diagnose/crash.hpp"
#include "diagnose/effort.hpp"
#include "diagnose/failures.hpp"
#include "diagnose/host.hpp"
#include "diagnose/notes.hpp"
#include "diagnose/warps.hpp"
#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/quantities.hpp"
#include "record/compilers.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Dump;
using dump::Verdict;

double timeout_of(const Dump& dump) {
  return dump.trigger == dump::Trigger::stall ? dump.settings.timeout : patience_of(dump.settings.timeout);
}

void add_waiter(const Dump& dump, const Stall& stall, Verdict& verdict) {
  if (stall.thread == nullptr || dump::find_by(verdict.waiters, &dump::Waiter::thread, stall.thread->id) != nullptr)
    return;
  const double since = stall.poll != nullptr ? stall.poll->first_at : stall.call->began_at;
  verdict.waiters.push_back({stall.thread->id, waiting_call(dump, stall), stall.poll != nullptr, since});
}

void add_rivals(const Dump& dump, const Root& root, Verdict& verdict) {
  const std::vector<Root> rivals = Waits(dump).rivals_of(root);
  if (rivals.empty()) return;
  std::vector<dump::Operation> doubtful;
  for (const Root& rival : rivals) {
    for (const dump::Operation& operation : rival.candidates) {
      doubtful.push_back(operation);
      verdict.operations.push_back({rival.stream->id, operation.sequence});
    }
  }
  const std::string names = names_of(dump, doubtful);
  if (!verdict.culprit.empty() && names != verdict.culprit) verdict.culprit += " or " + names;
  verdict.summary += fmt::format(
      " Or it only waits for {}: threads raced as these were queued, and cuhang could not see their order.", names);
}

Verdict conclude(const Evidence& evidence, const std::vector<Stall>& stalls, const Finding& finding) {
  const auto& [dump, stall, all_roots] = evidence;
  Verdict verdict{finding.kind, dump::State::stuck, finding.culprit, finding.summary, dump.taken_at - stall.since};
  add_waiter(dump, stall, verdict);
  for (const Root* root : {finding.root, finding.beyond}) {
    if (root == nullptr) continue;
    for (const dump::Operation& operation : root->candidates)
      verdict.operations.push_back({root->stream->id, operation.sequence});
    for (const Stall& other : stalls) {
      if (waits_for(other.roots, *root)) add_waiter(dump, other, verdict);
    }
  }
  if (finding.root != nullptr && finding.root->exchange == nullptr && finding.kind != dump::Kind::lazy_load &&
      finding.kind != dump::Kind::gil_deadlock)
    add_rivals(dump, *finding.root, verdict);
  verdict.chain = chain_of(evidence, finding);
  verdict.notes = notes_on(evidence, finding, verdict);
  verdict.advice = finding.advice;
  return verdict;
}

std::optional<Verdict> judge_stalls(const Dump& dump, const std::vector<Stall>& stalls) {
  // Work that nobody waits for may be a service kernel, so it is judged only if no thread is stuck.
  const bool a_thread_waits = !stalls.empty() && stalls.front().cause == Stall::Cause::thread;
  const std::vector<Root> all_roots = Waits(dump).all_roots();
  for (const Rule rule : rules()) {
    for (const Stall& stall : stalls) {
      if (a_thread_waits && stall.cause == Stall::Cause::work) continue;
      const Evidence evidence{dump, stall, all_roots};
      if (const Found finding = rule(evidence)) return conclude(evidence, stalls, *finding);
    }
  }
  return std::nullopt;
}

// A compiler at work comes after what is stuck on the GPU, and before a call that nothing else explains.
std::optional<Verdict> judge_with_compilers(const Dump& dump, const std::vector<Stall>& stalls) {
  std::vector<Stall> others = stalls;
  std::erase_if(others, [&](const Stall& stall) { return is_compiling(dump, stall); });
  std::optional<Verdict> verdict = judge_stalls(dump, others);
  if (verdict && verdict->kind < dump::Kind::compiling) return verdict;
  if (auto compiler = compiling(dump, stalls)) return compiler;
  return verdict;
}

std::optional<Verdict> judge_host(const Dump& dump) {
  const auto is_service = [&](const Root& root) {
    return !root.candidates.empty() && is_ignored(dump.settings, root.candidates.front().name);
  };
  const bool must_explain = dump.trigger == dump::Trigger::interrupt || dump.trigger == dump::Trigger::peer ||
                            (dump.trigger == dump::Trigger::stall && dump.settings.idle_timeout);
  auto verdict =
      std::ranges::all_of(Waits(dump).all_roots(), is_service) ? host_stall(dump, must_explain) : std::nullopt;
  const std::string effort = verdict && dump.trigger == dump::Trigger::peer ? effort_of(dump) : "";
  if (effort.empty()) return verdict;
  verdict->state = dump::State::slow;
  verdict->summary += fmt::format(" The process is {}.", effort);
  verdict->advice.clear();
  return verdict;
}

std::optional<Verdict> last_failed_call(const Dump& dump) {
  for (auto failure = dump.failures.rbegin(); failure != dump.failures.rend(); ++failure) {
    auto verdict = call_failed(dump, *failure);
    if (verdict || dump.trigger == dump::Trigger::failure) return verdict;
  }
  return std::nullopt;
}

Verdict without_stall(const Dump& dump) {
  if (!dump.process.recorded) {
    return {dump::Kind::unknown, dump::State::ok, "",
            "cuhang has no record of this process's CUDA calls, so only its threads can be shown."};
  }
  const auto faulted =
      std::ranges::find_if(dump.streams, [](const dump::Stream& stream) { return stream.error.has_value(); });
  if (faulted != dump.streams.end()) {
    return {dump::Kind::unknown, dump::State::ok, "",
            fmt::format("Nothing is stuck, but stream {} answers with CUDA error {}.", faulted->id, *faulted->error)};
  }
  const std::uint64_t pending = dump::count_unfinished(dump);
  const std::string work = pending == 0 ? "All GPU work has finished."
                                        : fmt::format("Unfinished operations: {}.", dump::count_text(pending));
  Verdict verdict{dump::Kind::healthy, dump::State::ok, "", "Nothing is stuck in CUDA. " + work};
  const bool works = dump.process.worked_at > 0 && dump.taken_at - dump.process.worked_at < least_idle_time;
  if (works && dump.process.state == dump::ProcessState::running) {
    verdict.notes.emplace_back(
        "Work has only just finished. A loop that keeps launching work is no stall, even if it never ends: the "
        "threads' stacks show where it is.");
  }
  return verdict;
}

// A program often aborts over a fault, and is often killed for being stuck.
Verdict judge_crash(const Dump& dump) {
  Verdict verdict = crash(dump);
  Dump before = dump;
  before.crash.reset();
  before.trigger = dump::Trigger::interrupt;
  const Verdict earlier = diagnose(before);
  if (earlier.state != dump::State::ok && !record::is_cuda_compiler(dump.process.name))
    verdict.notes.push_back("Before that: " + earlier.summary);
  return verdict;
}

Verdict from_host(const Dump& dump) {
  if (dump.crash) return judge_crash(dump);
  if (auto fault = gpu_fault(dump)) return *fault;
  const std::optional<Verdict> failed = last_failed_call(dump);
  if (dump.trigger == dump::Trigger::failure && failed) return *failed;
  const std::vector<Stall> stalls = assess(dump, timeout_of(dump), dump.process.resumed_at).stalls;
  std::optional<Verdict> verdict = judge_with_compilers(dump, stalls);
  // A program may well be waiting for a kernel that never ran. One that went on to other work has got over that.
  const bool went_on = failed && dump.process.active_at > dump.failures[*failed->failure].call.began_at + 1;
  if (!verdict && (!failed || went_on)) verdict = judge_host(dump);
  if (verdict && failed) verdict->notes.push_back("Earlier: " + failed->summary);
  if (!verdict) verdict = failed ? *failed : without_stall(dump);
  if (dump.recovered_at && !stalls.empty()) {
    verdict->state = dump::State::recovered;
    verdict->stuck_for += *dump.recovered_at - dump.taken_at;
  }
  return *verdict;
}

}  // namespace

Verdict diagnose(const Dump& dump) { return with_warps(dump, from_host(dump)); }

}  // namespace cuhang::diagnose
