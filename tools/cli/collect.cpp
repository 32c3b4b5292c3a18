// The collector that the shim starts. It decides whether there is a stall, and sees one through to its end.
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/attaching.hpp"
#include "cli/confines.hpp"
#include "cli/gpu_core.hpp"
#include "cli/log.hpp"
#include "cli/occasions.hpp"
#include "cli/relay.hpp"
#include "cli/stall_keeper.hpp"
#include "cli/taking.hpp"
#include "cli/terminal.hpp"
#include "cli/verbs.hpp"
#include "cli/visit.hpp"
#include "collect/compilations.hpp"
#include "collect/native/attendant.hpp"
#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/tasks.hpp"
#include "diagnose/stalls.hpp"
#include "record/pace.hpp"

namespace cuhang::cli {
namespace {

using collect::Reading;
using collect::RecordMapping;

std::atomic<bool> interrupted = false;

// A label or an NVTX range is enough for a record, as in a launcher that leaves the GPU to its children.
bool is_only_idle_before_cuda(const dump::Dump& dump, const diagnose::Assessment& assessment) {
  return assessment.stalls.front().cause == diagnose::Stall::Cause::idle && assessment.stalls.size() == 1 &&
         dump.driver.cuda_version.empty() &&
         std::ranges::all_of(dump.threads, [](const dump::Thread& thread) { return thread.recent_calls.empty(); });
}

class Collector {
 public:
  Collector(const RecordMapping& record, pid_t pid, pid_t supervisor)
      : record_(record),
        header_(record.live().header),
        settings_(record.live().settings),
        pid_(pid),
        supervisor_(supervisor) {}

  void run() {
    for (bool last_look = false; look(last_look) && !last_look;) last_look = is_over();
    if (keeper_) keeper_->part();
    if (is_exiting()) report_abandoned_work(read(), pid_);
  }

 private:
  [[nodiscard]] Reading read() const {
    const auto copy = record_.copy();
    copy->settings = settings_;
    return collect::read_record(*copy, record::now());
  }

  // The process between the program and this one ends with the program, and when that execs.
  [[nodiscard]] bool has_ended() const { return getppid() != supervisor_; }
  [[nodiscard]] bool is_exiting() const { return record::load(header_.pulse.stage) == record::Stage::gone; }
  [[nodiscard]] bool is_over() const { return has_ended() || is_exiting(); }
  [[nodiscard]] bool has_crashed() const {
    return header_.is_compiler && record::load(record_.live().crash.signal) != 0;
  }
  [[nodiscard]] bool has_new_failure() const {
    return settings_.timeout != 0 && std::min<std::size_t>(record::load(header_.failures_used), record::max_failures) >
                                         requests_.failures_handled;
  }
  [[nodiscard]] bool is_asked() const { return record::load(guidance_.dumps_asked) != guidance_.dumps_handled; }

  [[nodiscard]] bool is_visited() const { return cli::is_asked(record_.live().relay); }

  // Returns whether to look again.
  bool look(bool is_last) {
    if (is_core_pending(record_.live())) report_core(record_.live(), read(), pid_);
    if (record::load(record_.live().core.stage) == record::CoreStage::reported) return false;
    report_failures();
    if (is_asked() && !is_last) answer_program();
    if (is_visited() && !is_last) answer_visitor();
    if (!is_last && is_held_by_debugger(pid_)) {
      record::store(header_.pulse.resumed_at, record::now());
      return rest(record::tick(settings_.timeout));
    }
    Reading reading = read();
    if (has_crashed()) {
      if (!is_last) report_crash(record_.live(), std::move(reading), pid_);
      return false;
    }
    collect::leave_to_steps(reading.dump, pid_);
    const dump::Dump& dump = reading.dump;
    const bool has_stalled = keeper_ && keeper_->has_stalled();
    // Being stopped restarts the clock, but does not end a stall.
    const auto assessment = diagnose::assess(dump, dump.settings.timeout, has_stalled ? 0 : dump.process.resumed_at);
    record::store(requests_.followed_at, assessment.stalls.empty() ? 0 : record::now());
    if (assessment.stalls.empty()) {
      if (has_stalled) keeper_->recover(dump.taken_at);
      if (has_stalled) keeper_.reset();
      if (!is_last && follows_job(reading)) return rest(2 * record::tick(settings_.timeout));
      keeper_.reset();
      return stand_by(std::move(reading), assessment.next_due - dump.taken_at, is_last);
    }
    if (is_last) return false;
    if (is_only_idle_before_cuda(dump, assessment)) reading.dump.settings.kill_after.reset();
    if (!keeper_ && header_.is_compiler) speak_past_parents(pid_);
    if (!keeper_) keeper_.emplace(record_.live(), pid_, JobStall::begin(record_.live()));
    const StallKeeper::Outcome outcome = keeper_->observe(std::move(reading));
    if (outcome == StallKeeper::Outcome::end_process) return end_process();
    if (outcome == StallKeeper::Outcome::start_over) keeper_.reset();
    return rest(2 * record::tick(settings_.timeout));
  }

  bool follows_job(const Reading& reading) {
    const double quiet = reading.dump.taken_at - reading.dump.process.worked_at;
    if (auto job = keeper_ ? std::nullopt : JobStall::answer(record_.live(), quiet))
      keeper_.emplace(record_.live(), pid_, std::move(job));
    return keeper_ && keeper_->follow(reading);
  }

  // There is no stall yet. It stays while one is near, or while a wait is old enough to be worth a word at Ctrl-C.
  bool stand_by(Reading reading, double next_due, bool is_last) {
    const dump::Dump& dump = reading.dump;
    const double timeout = dump.settings.timeout;
    const double early = std::min(timeout, collect::to_seconds(record::early_look));
    const auto waits = diagnose::assess(dump, early, dump.process.resumed_at);
    const bool is_waiting = timeout > early && !waits.stalls.empty();
    const bool was_interrupted = interrupted.exchange(false);
    if (is_waiting && (was_interrupted || (is_last && !is_exiting()))) {
      // A program that Ctrl-C ends is gone in a moment, and its stacks with it.
      record::wait_until([&] { return has_ended(); }, 50 * record::millisecond);
      report_interruption(record_.live(), std::move(reading), has_ended() ? 0 : pid_);
    }
    // The markers may confirm a wait a tick after the watchdog has seen it.
    const double soonest = std::min(next_due, waits.next_due - dump.taken_at);
    if (is_waiting || soonest < std::min(0.25, timeout / 2)) return rest(record::tick(settings_.timeout));
    say(LogLevel::debug, fmt::format("process {} is making progress", pid_));
    const record::Nanoseconds now = record::now();
    const std::uint32_t looks = std::min(record::add(requests_.early_looks, 1), 16U);
    record::store(requests_.reported, 0);
    auto leave = static_cast<record::Nanoseconds>(std::min(next_due, 1e9) * 1e9);
    // A section, which lengthens them, may end at any time.
    for (const record::Nanoseconds usual : {settings_.timeout, settings_.idle_timeout})
      leave = usual > 0 ? std::min(leave, usual) : leave;
    record::store(requests_.next_look_at, now + leave);
    record::store(requests_.next_early_look_at, now + std::min(settings_.timeout, record::early_look << looks / 2));
    return false;
  }

  bool rest(record::Nanoseconds time) {
    record::wait_until(
        [&] {
          return is_over() || has_crashed() || has_new_failure() || is_asked() || is_visited() ||
                 (interrupted && !keeper_);
        },
        time, 10 * record::millisecond);
    return true;
  }

  void report_failures() {
    for (std::uint32_t index = requests_.failures_handled; has_new_failure() && index < record::max_failures; ++index) {
      report_failure(record_.live(), read(), index, has_ended() ? 0 : pid_);
      record::store(requests_.failures_handled, index + 1);
    }
  }

  void answer_program() {
    const std::uint32_t asked = record::load(guidance_.dumps_asked);
    const Visit visit(&record_.live(), pid_);
    if (report_request(record_.live(), read(), pid_)) record::store(guidance_.dumps_saved, asked);
    record::store(guidance_.dumps_handled, asked);
  }

  void answer_visitor() {
    record::Relay& relay = record_.live().relay;
    const std::uint32_t request = hear_request(relay);
    answer_request(relay, request, complete(read(), pid_, dump::Trigger::request));
  }

  // Only the process itself can choose its exit status.
  bool end_process() {
    record::store(requests_.end_process, 1);
    requests_.doorbell.ring();
    if (!record::wait_until([&] { return has_ended(); }, 5 * record::second))
      collect::native::send_signal(pid_, SIGKILL);
    return false;
  }

  const RecordMapping& record_;
  record::Header& header_;
  record::Requests& requests_ = header_.requests;
  record::Guidance& guidance_ = record_.live().guidance;
  const record::Settings settings_;
  const pid_t pid_;
  const pid_t supervisor_;
  std::optional<StallKeeper> keeper_;
};

// What a terminal or a launcher sends to the program's whole group must leave time to finish the dump.
void ignore_group_signals() {
  for (const int signal : {SIGQUIT, SIGHUP, SIGTERM, SIGPIPE, SIGTSTP, SIGTTOU, SIGXFSZ, SIGUSR1, SIGUSR2})
    std::signal(signal, SIG_IGN);
  std::signal(SIGINT, [](int) { interrupted = true; });
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// The record could name any process, so the pid in it must be that of the supervisor's parent. Returns that process's
// id in /proc, which differs if that was mounted for an outer pid namespace, or zero.
pid_t program_in_proc(pid_t named) {
  namespace native = collect::native;
  const auto self = native::parse_number(native::read_link("/proc/self"), 10);
  const pid_t unchecked = named > 0 && (kill(named, 0) == 0 || errno != ESRCH) ? named : 0;
  if (!self) return unchecked;
  const std::vector<pid_t> ancestors = native::ancestors_of(static_cast<pid_t>(*self));
  const auto program = ancestors.size() < 2 ? std::nullopt : native::read_task_status(ancestors[1]);
  // Mounted with hidepid, it does not show a program that may not be traced.
  if (ancestors.size() == 1 && !native::read_task_status(ancestors[0])) return unchecked;
  return program && program->own_id == named ? ancestors[1] : 0;
}

}  // namespace

int collect_for_shim() {
  ignore_group_signals();
  give_up_on_blocked_stderr();
  prctl(PR_SET_NAME, "cuhang");
  const RecordMapping record(record::collector_descriptor);
  set_log_level(record.live().settings.log_level);
  // Before the check, or a program that is killed between the two would leave this process watching its new parent.
  const pid_t supervisor = getppid();
  const pid_t pid = program_in_proc(record.live().header.pid);
  if (pid == 0) return 1;
  adopt_terminal_of(pid);
  RecordMapping::claim_for_collector(record::collector_descriptor);
  collect::native::Attendant::expect(pid, record.live().attendance, record.live().header.requests.doorbell);
  run_with_ample_stack([&] { Collector(record, pid, supervisor).run(); });
  return 0;
}

}  // namespace cuhang::cli
