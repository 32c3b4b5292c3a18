#include "diagnose/status.hpp"

#include "diagnose/diagnose.hpp"
#include "diagnose/stalls.hpp"
#include "dump/lookup.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Condition;

Condition condition_of(const dump::Dump& dump, const dump::Verdict& verdict, bool is_slow) {
  if (dump.process.state == dump::ProcessState::ended) return Condition::ended;
  if (dump.process.state == dump::ProcessState::stopped) return Condition::stopped;
  if (verdict.kind == dump::Kind::gpu_fault) return Condition::faulted;
  if (!assess(dump, dump.settings.timeout, dump.process.resumed_at).stalls.empty())
    return is_slow || verdict.state == dump::State::slow ? Condition::slow : Condition::stuck;
  const bool was_active = dump.process.active_at > 0 && dump.taken_at - dump.process.active_at < 1;
  return was_active || dump::is_using_cuda(dump) ? Condition::busy : Condition::idle;
}

}  // namespace

dump::Status status_of(const dump::Dump& dump, bool is_slow) {
  dump::Status status{dump.process.pid, dump.process.name, dump.job};
  status.verdict = diagnose(dump);
  status.condition = condition_of(dump, status.verdict, is_slow);
  if (status.condition == Condition::slow) status.verdict.state = dump::State::slow;
  status.progress_age = std::max(dump.taken_at - dump.process.worked_at, 0.0);
  status.unfinished_operations = dump::count_unfinished(dump);
  status.kernel_launches = dump.counts.kernel_launches;
  for (const dump::Gpu& gpu : dump.gpus) status.allocated_bytes += gpu.allocated_bytes;
  return status;
}

}  // namespace cuhang::diagnose
