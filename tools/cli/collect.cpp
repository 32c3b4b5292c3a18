// The collector that the shim starts. It decides whether there is a stall, and sees one through to its end.
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/log.hpp"
#include "cli/stall_keeper.hpp"
#include "cli/verbs.hpp"
#include "collect/native/files.hpp"
#include "diagnose/stalls.hpp"
#include "record/pace.hpp"

namespace cuhang::cli {
namespace {

using collect::Reading;
using collect::RecordMapping;

class Collector {
 public:
  explicit Collector(const RecordMapping& record)
      : record_(record), header_(record.live().header), settings_(record.live().settings), pid_(header_.pid) {}

  void run() {
    for (Reading reading = read();; reading = read()) {
      const dump::Dump& dump = reading.dump;
      const auto assessment = diagnose::assess(dump, dump.settings.timeout, dump.process.resumed_at);
      if (!assessment.stalls.empty()) return follow(std::move(reading));
      const double wait = assessment.next_due - dump.taken_at;
      // Starting again costs more than a short wait.
      if (wait > std::min(0.25, dump.settings.timeout / 2) || is_over()) {
        say(LogLevel::debug, fmt::format("process {} is making progress", pid_));
        record::store(header_.requests.next_look_at, record::now() + static_cast<record::Nanoseconds>(wait * 1e9));
        return;
      }
      record::pause_for(record::tick(settings_.timeout) / 2);
    }
  }

 private:
  [[nodiscard]] Reading read() const {
    const auto copy = record_.copy();
    return collect::read_record(*copy, record::now());
  }

  // The process between the program and this one ends with the program, and when that execs.
  [[nodiscard]] bool has_ended() const { return getppid() != supervisor_; }
  [[nodiscard]] bool is_over() const { return has_ended() || record::load(header_.pulse.exiting) != 0; }

  void follow(Reading reading) {
    StallKeeper keeper(record_.live(), pid_);
    for (bool last_look = false;; reading = read()) {
      const dump::Dump& dump = reading.dump;
      // Being stopped restarts the clock, but does not end a stall.
      if (diagnose::assess(dump, dump.settings.timeout, 0).stalls.empty()) return keeper.recover(dump.taken_at);
      if (last_look) return;
      if (keeper.observe(std::move(reading)) == StallKeeper::Outcome::end_process) return end_process();
      last_look =
          record::wait_until([&] { return is_over(); }, 2 * record::tick(settings_.timeout), 20 * record::millisecond);
    }
  }

  // Only the process itself can choose its exit status.
  void end_process() {
    record::store(header_.requests.end_process, 1);
    header_.requests.doorbell.ring();
    if (!record::wait_until([&] { return has_ended(); }, 5 * record::second)) kill(pid_, SIGKILL);
  }

  const RecordMapping& record_;
  record::Header& header_;
  const record::Settings settings_;
  const pid_t pid_;
  const pid_t supervisor_ = getppid();
};

// What a terminal or a launcher sends to the program's whole group must leave time to finish the dump.
void ignore_group_signals() {
  for (const int signal : {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGPIPE, SIGTSTP, SIGTTOU, SIGXFSZ, SIGUSR1, SIGUSR2})
    std::signal(signal, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// The record could name any process, so the pid in it must be that of the supervisor's parent.
bool was_started_by(pid_t pid) {
  const std::string status = collect::native::read_proc_file(collect::native::proc_path(getppid(), "status"));
  return status.find(fmt::format("\nPPid:\t{}\n", pid)) != std::string::npos || (status.empty() && pid > 0);
}

}  // namespace

int collect_for_shim() {
  ignore_group_signals();
  prctl(PR_SET_NAME, "cuhang");
  const RecordMapping record(record::collector_descriptor);
  set_log_level(record.live().settings.log_level);
  if (!was_started_by(record.live().header.pid)) return 1;
  Collector(record).run();
  return 0;
}

}  // namespace cuhang::cli
