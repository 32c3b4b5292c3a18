#include "diagnose/diagnose.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/rules.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Dump;
using dump::Verdict;

// A driver's queue holds about 1,020 operations.
constexpr std::uint64_t nearly_full = 1000;

double timeout_of(const Dump& dump) {
  const double timeout = dump.settings.timeout;
  const bool asked = dump.trigger != dump::Trigger::stall;
  return timeout <= 0 ? timeout_on_request : asked ? std::min(timeout, timeout_on_request) : timeout;
}

bool waits_for(const Stall& stall, const Root* root) {
  return root != nullptr && std::ranges::find(stall.roots, root->stream, &Root::stream) != stall.roots.end();
}

void add_waiter(const Dump& dump, const Stall& stall, Verdict& verdict) {
  if (stall.thread == nullptr || dump::find_by(verdict.waiters, &dump::Waiter::thread, stall.thread->id) != nullptr)
    return;
  const double since = stall.poll != nullptr ? stall.poll->first_at : stall.call->began_at;
  verdict.waiters.push_back({stall.thread->id, waiting_call(dump, stall), stall.poll != nullptr, since});
}

void note_full_queue(const Dump& dump, const Stall& stall, Verdict& verdict) {
  if (stall.call == nullptr || stall.call->action < dump::Action::kernel || !stall.call->waits_for) return;
  const dump::Stream* stream = dump::find_stream(dump, stall.call->waits_for->stream);
  if (stream == nullptr || stream->queued < stream->finished + nearly_full) return;
  verdict.notes.push_back(
      fmt::format("Stream {} holds {} unfinished operations. Its queue is full, so the next call blocks.", stream->id,
                  dump::count_text(stream->queued - stream->finished)));
}

void note_service_kernel(const Root& root, Verdict& verdict) {
  if (!verdict.waiters.empty() || root.candidates.empty() || root.candidates.front().action != dump::Action::kernel)
    return;
  verdict.notes.push_back(
      fmt::format("No thread is waiting for it. If it is a service kernel that is meant to run for ever, set "
                  "CUHANG_IGNORE_KERNELS={}",
                  dump::bare_name(root.candidates.front().name)));
}

Verdict conclude(const Dump& dump, const std::vector<Stall>& stalls, const Stall& stall, const Finding& finding) {
  Verdict verdict{finding.kind, dump::State::stuck, finding.culprit, finding.summary, dump.taken_at - stall.since};
  verdict.notes = finding.notes;
  add_waiter(dump, stall, verdict);
  for (const Stall& other : stalls) {
    if (waits_for(other, finding.root)) add_waiter(dump, other, verdict);
  }
  note_full_queue(dump, stall, verdict);
  if (finding.root != nullptr) {
    for (const dump::Operation& operation : finding.root->candidates)
      verdict.operations.push_back({finding.root->stream->id, operation.sequence});
    note_service_kernel(*finding.root, verdict);
  }
  if (dump.recovered_at) {
    verdict.state = dump::State::recovered;
    verdict.stuck_for = *dump.recovered_at - stall.since;
  }
  return verdict;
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
  std::uint64_t pending = 0;
  for (const dump::Stream& stream : dump.streams) pending += stream.queued - std::min(stream.queued, stream.finished);
  const std::string work = pending == 0 ? "All GPU work has finished."
                                        : fmt::format("Unfinished operations: {}.", dump::count_text(pending));
  return {dump::Kind::healthy, dump::State::ok, "", "Nothing is stuck in CUDA. " + work};
}

}  // namespace

Verdict diagnose(const Dump& dump) {
  const std::vector<Stall> stalls = assess(dump, timeout_of(dump), dump.process.resumed_at).stalls;
  // Work that nobody waits for may be a service kernel, so it is judged only if no thread is stuck.
  const bool a_thread_waits = !stalls.empty() && stalls.front().thread != nullptr;
  for (const Rule rule : rules()) {
    for (const Stall& stall : stalls) {
      if (a_thread_waits && stall.thread == nullptr) continue;
      if (const auto finding = rule(dump, stall)) return conclude(dump, stalls, stall, *finding);
    }
  }
  return without_stall(dump);
}

}  // namespace cuhang::diagnose
