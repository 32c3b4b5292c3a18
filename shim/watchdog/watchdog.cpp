#include "watchdog/watchdog.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>

#include "record/pace.hpp"
#include "recorder/log.hpp"

namespace cuhang::watchdog {
namespace {

using record::load;
using record::Nanoseconds;
using record::store;

constexpr int ended_by_stall = 124;

// With every signal blocked, so that the program's handlers never run on it.
bool start_thread(const char* name, void* (*body)(void*), void* argument) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return true;
}

}  // namespace

bool Watchdog::start() {
  return start_thread(
             "cuhang-prober", [](void* self) -> void* { static_cast<Watchdog*>(self)->prober_.run(); }, this) &&
         start_thread(
             "cuhang-watchdog", [](void* self) -> void* { static_cast<Watchdog*>(self)->run(); }, this);
}

void Watchdog::stop_probing() {
  if (collector_.pid() != 0) prober_.catch_up();
  recorder_.gates.close(gate::queries);
}

void Watchdog::finish() {
  store(header_.pulse.exiting, 1);
  const auto collector_has_ended = [&] {
    if (collector_.pid() != 0) header_.requests.doorbell.ring();
    return collector_.pid() == 0;
  };
  record::wait_until(collector_has_ended, 5 * record::second, 5 * record::millisecond);
}

void Watchdog::run() {
  for (std::uint32_t heard = 0;;) {
    heard = header_.requests.doorbell.wait(heard, record::tick(recorder_.record.settings.timeout));
    if (load(header_.requests.end_process) != 0) {
      file_.remove();
      syscall(SYS_exit_group, ended_by_stall);
    }
    const Nanoseconds now = record::now();
    beat(now);
    mind_collector(now);
    admit_tracer();
  }
}

void Watchdog::beat(Nanoseconds now) {
  record::Pulse& pulse = header_.pulse;
  if (now - pulse.beat_at > record::longest_silence(recorder_.record.settings.timeout)) store(pulse.resumed_at, now);
  store(pulse.beat_at, now);
}

bool Watchdog::something_is_overdue(Nanoseconds now) const {
  const record::Record& record = recorder_.record;
  const Nanoseconds timeout = record.settings.timeout;
  if (timeout == 0 || now - header_.pulse.resumed_at < timeout || now < load(header_.requests.next_look_at))
    return false;
  const auto in_old_call = [&](const record::Thread& thread) {
    const record::Call& call = thread.calls[load(thread.next_call)];
    return load(call.invocation.type) != 0 && load(call.ended_at) == 0 &&
           now - load(call.invocation.began_at) >= timeout;
  };
  const auto has_old_work = [&](const record::Stream& stream) {
    return load(stream.finished) < load(stream.queued) && load(stream.error) == 0 &&
           load(stream.checked_at) - load(stream.head_at) >= timeout;
  };
  return std::ranges::any_of(std::span(record.threads).first(load(header_.threads_used)), in_old_call) ||
         std::ranges::any_of(std::span(record.streams).first(load(header_.streams_used)), has_old_work);
}

void Watchdog::mind_collector(Nanoseconds now) {
  bool failed = collector_.reap() == false;
  if (!failed && collector_.pid() == 0 && load(header_.pulse.exiting) == 0 && now >= retry_at_ &&
      something_is_overdue(now)) {
    failed = !collector_.start();
  }
  if (!failed) return;
  retry_at_ = now + (record::second << std::min(failures_, 10U));
  if (failures_++ == 0) {
    recorder::log(recorder::LogLevel::error, "process %d may be stuck, but the collector failed; try: cuhang dump %d",
                  header_.pid, header_.pid);
  }
}

// Under Yama only an ancestor or a named process may trace this one. The name holds while it is needed.
void Watchdog::admit_tracer() {
  const pid_t visitor = load(header_.requests.visitor);
  const pid_t tracer = visitor != 0 ? visitor : collector_.pid();
  if (tracer != std::exchange(tracer_, tracer)) prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
  if (visitor != 0 && visitor != header_.pulse.admitted) prober_.catch_up();
  store(header_.pulse.admitted, visitor);
}

}  // namespace cuhang::watchdog
