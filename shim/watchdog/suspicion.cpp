#include "watchdog/suspicion.hpp"

#include <algorithm>
#include <span>

#include "record/pace.hpp"

namespace cuhang::watchdog {
namespace {

using record::load;
using record::Nanoseconds;
using record::Record;

// The program may have scribbled on a count.
template <class Slots>
auto in_use(const Slots& slots, const std::uint32_t& used) {
  return std::span(slots).first(std::min<std::size_t>(load(used), slots.size()));
}

auto streams_of(const Record& record) { return in_use(record.streams, record.header.streams_used); }

bool has_old_wait(const Record& record, Nanoseconds now, Nanoseconds age) {
  const auto in_old_call = [&](const record::Thread& thread) {
    const record::Call& call = thread.calls[load(thread.next_call) % record::calls_per_thread];
    return load(call.invocation.type) != 0 && load(call.ended_at) == 0 && now - load(call.invocation.began_at) >= age;
  };
  const auto is_old = [&](const record::Capture& capture) {
    return load(capture.thread) > 0 && now - load(capture.added_at) >= age;
  };
  // Work that no marker answers for may still be polled.
  const auto is_polled_in_vain = [&](const record::Stream& stream) {
    const record::Poll poll = record::peek(stream.poll);
    return poll.sequence > load(stream.finished) && now - poll.last_at < age &&
           now - std::max(poll.first_at, load(stream.head_at)) >= age;
  };
  const record::Background& background = record.ranks.background;
  const bool polls_in_vain = load(background.since) != 0 && load(background.polled_at) - load(background.since) >= age;
  return now - record.header.pulse.resumed_at >= age &&
         (polls_in_vain || std::ranges::any_of(in_use(record.threads, record.header.threads_used), in_old_call) ||
          std::ranges::any_of(record.captures, is_old) || has_old_work(record, age) ||
          std::ranges::any_of(streams_of(record), is_polled_in_vain));
}

bool nothing_has_finished(const Record& record, Nanoseconds now, Nanoseconds age) {
  return now - record.header.pulse.resumed_at >= age &&
         std::ranges::all_of(streams_of(record),
                             [&](const record::Stream& stream) { return now - load(stream.worked_at) >= age; });
}

}  // namespace

bool has_old_work(const Record& record, Nanoseconds age) {
  return std::ranges::any_of(streams_of(record), [&](const record::Stream& stream) {
    return load(stream.finished) < load(stream.queued) && load(stream.error) == 0 &&
           load(stream.checked_at) - load(stream.head_at) >= age;
  });
}

bool has_outlasted_collector(const Record& record, Nanoseconds now) {
  constexpr Nanoseconds longest_dump = 30 * record::second;
  const Nanoseconds limit = record.settings.kill_after;
  const Nanoseconds followed_at = load(record.header.requests.followed_at);
  return limit != 0 && followed_at != 0 && now - followed_at > longest_dump &&
         nothing_has_finished(record, now, std::max(limit, now - followed_at)) &&
         has_old_wait(record, now, std::max(limit, now - followed_at));
}

bool is_suspect(const Record& record, Nanoseconds now) {
  const record::Settings& settings = record.settings;
  const record::Requests& requests = record.header.requests;
  const record::CoreStage core = load(record.core.stage);
  if (core == record::CoreStage::writing || core == record::CoreStage::written) return true;
  if (load(record.guidance.dumps_asked) != load(record.guidance.dumps_handled)) return true;
  if (load(record.relay.asked) != load(record.relay.heard)) return true;
  const bool may_look = now >= load(requests.next_look_at);
  if (may_look && settings.idle_timeout != 0 && nothing_has_finished(record, now, settings.idle_timeout)) return true;
  if (settings.timeout == 0) return false;
  if (load(requests.summons) != load(requests.summons_heeded)) return true;
  if (record::may_be_a_rank(record) && now >= load(requests.next_job_look_at) &&
      nothing_has_finished(record, now, record::quiet_time(settings.timeout)))
    return true;
  if (record.header.is_compiler && load(record.crash.signal) != 0) return load(record.crash.reported) == 0;
  if (record.header.is_compiler) return may_look && now - record.header.pulse.resumed_at >= settings.timeout;
  return in_use(record.failures, record.header.failures_used).size() > load(requests.failures_handled) ||
         (may_look && has_old_wait(record, now, settings.timeout)) ||
         (now >= load(requests.next_early_look_at) && settings.timeout > record::early_look &&
          nothing_has_finished(record, now, record::early_look) && has_old_wait(record, now, record::early_look));
}

}  // namespace cuhang::watchdog
