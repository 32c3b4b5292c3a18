#include "cli/run_reports.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>

#include "cli/alerts.hpp"
#include "cli/environment.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/taking.hpp"
#include "collect/native/process.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/lookup.hpp"
#include "dump/owners.hpp"

namespace cuhang::cli {
namespace {

using collect::RecordMapping;

constexpr record::Nanoseconds time_to_heed = record::second;

// The command's status must come through whatever becomes of a report.
template <class Work>
void attempt(pid_t pid, const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    say(LogLevel::info, fmt::format("no report on process {}: {}", pid, error.what()));
  }
}

void tell(const Taken& taken, const dump::Verdict& verdict, const char* occasion, const record::Settings& settings) {
  std::filesystem::path path;
  try {
    path = shelve(taken, verdict, occasion, settings);
  } catch (const Error& error) {
    say(LogLevel::error, error.what());
  }
  announce_report(taken.dump, verdict, path, own_variable("PATH"));
  if (verdict.state != dump::State::slow) run_on_dump(settings, path, 0);
}

bool was_reported(const RecordMapping& record) { return record::load(record.live().header.requests.reported) != 0; }

// Interrupting a build needs no explanation.
bool is_brief_compiler(const RecordMapping& record) {
  return record.live().header.is_compiler && record::load(record.live().header.requests.followed_at) == 0;
}

// Only the command's own status is known. A shell passes on a child's death as 128 plus the signal.
int fatal_signal(pid_t pid, const Ending& ending, bool is_only_leftover) {
  const int status = ending.status;
  const int passed_on = WIFEXITED(status) && pid != ending.pid && is_only_leftover ? WEXITSTATUS(status) - 128 : 0;
  const int signal = WIFSIGNALED(status) && pid == ending.pid ? WTERMSIG(status) : passed_on;
  return signal > 0 && signal <= SIGSYS ? signal : 0;
}

bool is_wanted_end(int signal) { return signal == SIGINT || signal == SIGPIPE; }

// Returns whether it was a crash.
bool report_death(RecordMapping& record, int signal, const record::Settings& settings) {
  if (is_wanted_end(signal) || (signal == 0 && !record.live().header.is_compiler) || settings.timeout == 0)
    return false;
  Taken taken = take_dead(std::move(record), dump::Trigger::failure);
  taken.dump.crash = {.signal = signal};
  tell(taken, diagnose::diagnose(taken.dump), "crash", settings);
  return true;
}

void clear_leftover(pid_t pid, std::optional<int> signal, const record::Settings& settings) {
  auto record = collect::native::has_ended(pid) ? RecordMapping::left_by(pid) : std::nullopt;
  if (!record) return;
  record->remove();
  if (record->live().header.pulse.stage == record::Stage::gone) return;  // It was left for the other ranks.
  if (signal && report_death(*record, *signal, settings)) return;
  const bool dealt_with = was_reported(*record) || record::load(record->live().header.requests.interrupt_reported) != 0;
  if (dealt_with || !dump::is_using_cuda(read_leftover(*record).dump)) return;
  const Taken taken = take_dead(std::move(*record), dump::Trigger::interrupt);
  const dump::Verdict verdict = diagnose::diagnose(taken.dump);
  if (verdict.state != dump::State::ok) tell(taken, verdict, "ended", settings);
}

}  // namespace

void report_interrupted(pid_t pid, const record::Settings& settings) {
  attempt(pid, [&] {
    if (const auto record = RecordMapping::of_live(pid);
        record && (was_reported(*record) || is_brief_compiler(*record)))
      return;
    const Taken taken = take_live(pid, dump::Trigger::interrupt);
    const dump::Verdict verdict = diagnose::diagnose(taken.dump);
    const bool is_slow = verdict.state == dump::State::slow && taken.record;
    if ((verdict.state == dump::State::stuck || is_slow) && !(taken.record && was_reported(*taken.record)))
      tell(taken, verdict, "interrupted", settings);
  });
}

void note_interrupt_reported(pid_t pid) {
  attempt(pid, [&] {
    if (const auto record = RecordMapping::of_live(pid))
      record::store(record->live().header.requests.interrupt_reported, 1);
  });
}

void report_survival(pid_t pid, const record::Settings& /*settings*/) {
  attempt(pid, [&] {
    record::pause_for(time_to_heed);
    const auto record = RecordMapping::of_live(pid);
    if (!record) return;
    const dump::Dump dump = read_live(*record).dump;
    const double window = collect::to_seconds(time_to_heed);
    const dump::Thread* main = dump::find_thread(dump, dump.process.pid);
    std::string text;
    if (main != nullptr && main->call && dump.taken_at - main->call->began_at > window) {
      text = fmt::format("is still in {}, and may not act on Ctrl-C until that returns", main->call->name);
    } else if (dump.taken_at - dump.process.worked_at < window / 2) {
      text = fmt::format("keeps finishing GPU work, as in a loop that does not end; cuhang dump {} shows where", pid);
    }
    if (!text.empty()) say(LogLevel::warn, fmt::format("process {0} {1}. To end it: kill -9 {0}", pid, text));
  });
}

void report_slow_start(pid_t pid, const record::Settings& settings) {
  attempt(pid, [&] {
    Taken taken = take_live(pid, dump::Trigger::stall);
    if (taken.record) return;
    // Without a record, time counts from the start of the command.
    taken.dump.taken_at = collect::to_seconds(settings.idle_timeout);
    taken.dump.settings.idle_timeout = taken.dump.taken_at;
    const dump::Verdict verdict = diagnose::diagnose(taken.dump);
    if (verdict.state == dump::State::stuck) tell(taken, verdict, "idle", settings);
  });
}

void clear_leftovers(const std::set<pid_t>& pids, std::optional<Ending> ending, const record::Settings& settings) {
  std::vector<pid_t> left;
  for (const pid_t pid : pids)
    attempt(pid, [&] {
      if (RecordMapping::left_by(pid)) left.push_back(pid);
    });
  for (const pid_t pid : left) {
    // A command that succeeded shows no signal, and has got over whatever left the record.
    const bool has_failed = ending && ending->status != 0;
    std::optional<int> signal;
    if (has_failed) signal = fatal_signal(pid, *ending, left.size() == 1);
    attempt(pid, [&] { clear_leftover(pid, signal, settings); });
  }
}

void report_no_driver(const std::string& program) {
  const char* remedy =
      dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr
          ? "libcuda.so.1 is installed, so check that this is a CUDA build, that it chose the GPU, and that nvidia-smi "
            "lists one"
          : "libcuda.so.1 cannot be found here: check the NVIDIA driver with nvidia-smi, and start a container with "
            "--gpus all";
  say(LogLevel::warn, fmt::format("{} never reached a CUDA driver. {}", dump::file_name(program), remedy));
}

}  // namespace cuhang::cli
