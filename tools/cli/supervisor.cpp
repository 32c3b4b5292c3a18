#include "cli/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/environment.hpp"
#include "cli/log.hpp"
#include "cli/roster.hpp"
#include "cli/run_reports.hpp"
#include "collect/native/process.hpp"
#include "diagnose/host.hpp"

namespace cuhang::cli {
namespace {

using record::Nanoseconds;

constexpr Nanoseconds time_for_reports = 5 * record::second;
constexpr auto shortest_stall = static_cast<Nanoseconds>(diagnose::least_idle_time * record::second);
constexpr Nanoseconds time_to_die = 200 * record::millisecond;
constexpr Nanoseconds longest_wait = 3600 * record::second;

bool asks_to_end(int signal) { return signal == SIGINT || signal == SIGQUIT || signal == SIGTERM || signal == SIGHUP; }

// A script starts its background commands so.
bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// Each report is made in a process of its own, so that signals are still passed on meanwhile and none can hang this
// one.
class Reporters {
 public:
  Reporters() = default;
  ~Reporters() { cancel(); }
  Reporters(const Reporters&) = delete;
  Reporters& operator=(const Reporters&) = delete;

  void start(void (*report)(pid_t, const record::Settings&), pid_t subject, const record::Settings& settings) {
    const pid_t pid = fork();
    if (pid > 0) pids_.push_back(pid);
    if (pid != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    report(subject, settings);
    _exit(0);
  }

  bool are_done() {
    std::erase_if(pids_, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
    return pids_.empty();
  }

  void cancel() {
    for (const pid_t pid : pids_) kill(pid, SIGKILL);
  }

 private:
  std::vector<pid_t> pids_;
};

class Supervisor {
 public:
  explicit Supervisor(const std::vector<std::string>& command) : command_(command), program_(command.front()) {
    if (settings_.idle_timeout != 0) idle_at_ = started_at_ + settings_.idle_timeout;
  }

  int run() {
    for (;;) {
      const siginfo_t received = next_signal();
      if (received.si_signo == SIGCHLD) {
        if (const auto status = command_.check()) return finish(*status);
      } else if (received.si_signo != 0 && !is_echo(received)) {
        receive(received.si_signo);
      }
      const bool reported = reporters_.are_done();
      if (interrupt_at_ && (reported || record::now() >= *interrupt_at_)) pass_interrupt_on();
      if (idle_at_ && record::now() >= *idle_at_) check_start();
    }
  }

 private:
  // Its number is zero if something has fallen due instead.
  [[nodiscard]] siginfo_t next_signal() const {
    const Nanoseconds now = record::now();
    const Nanoseconds latest = now + longest_wait;
    const Nanoseconds wait =
        std::clamp(std::min(interrupt_at_.value_or(latest), idle_at_.value_or(latest)), now, latest) - now;
    const timespec patience{static_cast<time_t>(wait / record::second), static_cast<long>(wait % record::second)};
    const sigset_t signals = Command::signals();
    siginfo_t received{};
    return sigtimedwait(&signals, &received, &patience) > 0 ? received : siginfo_t{};
  }

  // What the command sends to its parent, or this process to its own group, is not meant for the command.
  [[nodiscard]] bool is_echo(const siginfo_t& signal) const {
    return signal.si_code <= SI_USER && (signal.si_pid == command_.pid() || signal.si_pid == getpid());
  }

  void receive(int signal) {
    interrupted_ = interrupted_ || asks_to_end(signal);
    if (signal != SIGINT || is_ignored(signal)) return command_.pass_on(signal);
    if (interrupt_at_) return pass_interrupt_on();
    // A program that takes its time over the first Ctrl-C gets the next at once.
    if (record::now() < patient_from_) return deliver_interrupt();
    interrupt_at_ = record::now() + time_for_reports;
    subjects_ = roster_.running();
    if (subjects_.empty() && !start_reported_ && record::now() >= started_at_ + shortest_stall)
      subjects_ = {command_.pid()};
    for (const pid_t pid : subjects_) reporters_.start(report_interrupted, pid, settings_);
  }

  void pass_interrupt_on() {
    interrupt_at_.reset();
    patient_from_ = record::now() + time_for_reports;
    reporters_.cancel();
    for (const pid_t pid : subjects_) note_interrupt_reported(pid);
    deliver_interrupt();
  }

  void deliver_interrupt() {
    command_.pass_on(SIGINT);
    if (++interrupts_ == 2 && !subjects_.empty()) reporters_.start(report_survival, *subjects_.begin(), settings_);
  }

  void check_start() {
    idle_at_.reset();
    start_reported_ = roster_.all().empty();
    if (start_reported_) reporters_.start(report_slow_start, command_.pid(), settings_);
  }

  int finish(int status) {
    if (interrupt_at_) pass_interrupt_on();
    const std::set<pid_t> pids = roster_.all();
    // A signal to the group may end a launcher a moment before its workers.
    if (interrupted_ || WIFSIGNALED(status))
      record::wait_until([&] { return std::ranges::all_of(pids, collect::native::has_ended); }, time_to_die,
                         5 * record::millisecond);
    clear_leftovers(pids, interrupted_ ? std::nullopt : std::optional(Ending{command_.pid(), status}), settings_);
    const bool was_ended = WIFSIGNALED(status) && (asks_to_end(WTERMSIG(status)) || WTERMSIG(status) == SIGKILL ||
                                                   WTERMSIG(status) == SIGPIPE);
    if (pids.empty()) own_settings();  // No library has complained of a bad variable, so this does.
    if (pids.empty() && command_.has_started() && !interrupted_ && !was_ended) report_no_driver(program_);
    return status;
  }

  // The library complains of a bad variable, in the process that it concerns.
  const record::Settings settings_ = quiet_settings();
  const Nanoseconds started_at_ = record::now();
  Roster roster_;
  Command command_;
  Reporters reporters_;
  std::string program_;
  std::set<pid_t> subjects_;
  std::optional<Nanoseconds> idle_at_;
  std::optional<Nanoseconds> interrupt_at_;  // Until when Ctrl-C is being held back.
  Nanoseconds patient_from_ = 0;
  int interrupts_ = 0;
  bool interrupted_ = false;
  bool start_reported_ = false;
};

}  // namespace

int supervise(const std::vector<std::string>& command) {
  set_log_level(quiet_settings().log_level);
  return Supervisor(command).run();
}

}  // namespace cuhang::cli
