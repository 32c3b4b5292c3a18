#include "watchdog/watchdog.hpp"

#include <cerrno>
#include <csignal>

#include "record/pace.hpp"
#include "recorder/log.hpp"
#include "watchdog/attendant.hpp"
#include "watchdog/suspicion.hpp"
#include "watchdog/threads.hpp"
#include "watchdog/tracer.hpp"

namespace cuhang::watchdog {
namespace {

using record::load;
using record::Nanoseconds;
using record::store;

constexpr int ended_by_stall = 124;

}  // namespace

bool Watchdog::start() {
  own_threads = 0;  // A forked child has none of its parent's.
  const auto watch = [](void* self) -> void* { static_cast<Watchdog*>(self)->run(); };
  // A compiler has no markers to probe, and may run under a tight limit on its address space.
  if (header_.is_compiler) return start_thread("cuhang-watchdog", watch, this, 256 * 1024);
  return prober_.start_helper() &&
         start_thread(
             "cuhang-prober", [](void* self) -> void* { static_cast<Watchdog*>(self)->prober_.run(); }, this) &&
         start_thread("cuhang-watchdog", watch, this);
}

void Watchdog::stop_probing() {
  const record::Record& record = recorder_.record;
  const auto has_work = [](const record::Stream& stream) { return load(stream.finished) < load(stream.queued); };
  if (record.settings.timeout != 0 && std::ranges::any_of(record.streams, has_work)) {
    prober_.catch_up();
    recorder_.failures.wait_until_reported();
    parting_word_ = has_old_work(record, record::long_unfinished);
  }
  recorder_.gates.close(gate::queries | gate::kernels);
  store(header_.pulse.stage, record::Stage::exiting);
}

void Watchdog::finish() {
  store(header_.pulse.stage, record::Stage::gone);
  const auto collector_has_ended = [&] {
    const bool ended = !parting_word_ && collector_.pid() == 0;
    if (!ended) header_.requests.doorbell.ring();
    return ended;
  };
  record::wait_until(collector_has_ended, 5 * record::second, 5 * record::millisecond);
}

void Watchdog::run() {
  Attendant attendant(recorder_.record.attendance);
  for (std::uint32_t heard = 0;;) {
    heard = header_.requests.doorbell.wait(heard, record::tick(recorder_.record.settings.timeout));
    invariants_.restore(recorder_.record);
    const Nanoseconds now = record::now();
    beat(now);
    if ((invariants_.may_be_ended() && load(header_.requests.end_process) == 1) ||
        has_outlasted_collector(recorder_.record, now)) {
      file_.remove();
      syscall(SYS_exit_group, ended_by_stall);
    }
    mind_collector(now);
    admit_tracer();
    attendant.answer(collector_.process());
  }
}

void Watchdog::beat(Nanoseconds now) {
  record::Pulse& pulse = header_.pulse;
  if (now - pulse.beat_at > record::longest_silence(recorder_.record.settings.timeout)) store(pulse.resumed_at, now);
  store(pulse.beat_at, now);
}

void Watchdog::mind_collector(Nanoseconds now) {
  bool failed = collector_.reap() == false;
  const bool gone = load(header_.pulse.stage) == record::Stage::gone;
  if (!failed && collector_.pid() == 0 && now >= retry_at_ &&
      (gone ? parting_word_.load() : is_suspect(recorder_.record, now))) {
    failed = !collector_.start();
  }
  if (gone) parting_word_ = false;
  // No thread of the program may be left waiting for a report that will not come.
  if (failed || now < retry_at_) {
    store(header_.requests.failures_handled, load(header_.failures_used));
    store(recorder_.record.relay.asked, load(recorder_.record.relay.heard));
    record::Guidance& guidance = recorder_.record.guidance;
    const std::uint32_t asked = load(guidance.dumps_asked);
    if (std::atomic_ref(guidance.dumps_handled).exchange(asked) != asked) header_.requests.doorbell.ring();
  }
  if (record::CoreStage& core = recorder_.record.core.stage;
      now < retry_at_ && load(core) == record::CoreStage::written)
    store(core, record::CoreStage::reported);
  if (!failed) return;
  retry_at_ = now + (record::second << std::min(failures_, 10U));
  if (failures_++ == 0) {
    recorder::log(recorder::LogLevel::warn,
                  "the collector does not run here, so a stall of process %d will not be reported; use: cuhang dump %d",
                  header_.pid, header_.pid);
  }
}

void Watchdog::admit_tracer() {
  // A visitor that is killed cannot take its leave. One from another pid namespace seems gone, and is still answered.
  if (pid_t last = header_.pulse.admitted; last < 0 || (last > 0 && kill(last, 0) != 0 && errno == ESRCH))
    std::atomic_ref(header_.requests.visitor).compare_exchange_strong(last, 0);
  const pid_t visitor = load(header_.requests.visitor);
  const pid_t tracer = visitor > 0 && visitor < record::foreign_visitor ? visitor : collector_.pid();
  if (tracer != std::exchange(tracer_, tracer)) name_tracer(tracer);
  if (visitor != 0 && visitor != header_.pulse.admitted) prober_.catch_up();
  store(header_.pulse.admitted, visitor);
}

}  // namespace cuhang::watchdog
