#include "cli/gpu_core.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "cli/alerts.hpp"
#include "cli/attaching.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/shelf.hpp"
#include "collect/gpu/core_file.hpp"
#include "collect/gpu/sighting.hpp"
#include "collect/native/process.hpp"
#include "collect/native/tasks.hpp"
#include "collect/stacks.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;
namespace native = collect::native;
using record::CoreStage;

constexpr record::Nanoseconds patience_with_trigger = 30 * record::second;
constexpr record::Nanoseconds patience_with_driver = 120 * record::second;
constexpr record::Nanoseconds patience_with_abort = 30 * record::second;

// The driver fills in the pid, the host and the time, and starts from the program's working folder.
std::string pattern_for(const std::string& setting, const dump::Process& process) {
  const std::string folder = native::read_link(native::proc_path(static_cast<pid_t>(process.pid), "cwd"));
  const std::string path = fs::path(folder) / setting;
  std::string pattern;
  for (std::size_t at = 0; at < path.size(); ++at) {
    const char code = path[at] == '%' ? path[at + 1] : '\0';
    if (code == 'p' || code == 'h' || code == 't') {
      pattern += code == 'p' ? std::to_string(process.pid) : code == 'h' ? process.host : "[0-9]*";
      ++at;
    } else {
      pattern += std::string(std::string_view("*?[\\").find(path[at]) == std::string_view::npos ? "" : "\\") + path[at];
    }
  }
  return pattern;
}

struct Match {
  std::string path;
  struct stat facts {};
};

Match newest_match(const std::string& pattern) {
  Match newest;
  for (const std::string& path : native::matches_of(pattern)) {
    Match found{path};
    if (stat(path.c_str(), &found.facts) == 0 && found.facts.st_mtime >= newest.facts.st_mtime) newest = found;
  }
  return newest;
}

Match trigger_of(const record::Record& record, const dump::Process& process) {
  return newest_match(pattern_for(collect::text_in(record.core.pipe), process));
}

// The driver can miss a write, so this goes on until it has begun its core or closed the pipe.
void pull_trigger(const record::Record& record, const dump::Process& process) {
  constexpr int most_tries = 10;
  if (record::load(record.core.stage) == CoreStage::off) throw Error("the driver's core dump is not armed");
  const Match pipe = trigger_of(record, process);
  if (!S_ISFIFO(pipe.facts.st_mode)) throw Error("the driver has made no pipe to ask it for a core");
  const auto poke = [&] {
    const native::Descriptor writing_end(open(pipe.path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return writing_end && write(writing_end.get(), "1\n", 2) == 2;
  };
  if (!poke()) fail_with_errno("cannot write to " + pipe.path);
  const auto has_begun = [&] { return is_core_pending(record); };
  for (int tries = 1; tries < most_tries && !record::wait_until(has_begun, record::second / 2) && poke();) ++tries;
}

// Nothing that the driver writes there will be of use to anyone.
bool is_dead_end(const std::string& pattern, const Match& file) {
  if (!file.path.empty()) return S_ISCHR(file.facts.st_mode) || S_ISDIR(file.facts.st_mode);
  return access(newest_match(pattern.substr(0, pattern.rfind('/') + 1)).path.c_str(), W_OK | X_OK) != 0;
}

// A core that goes to a reader must not be cut short. With skip_abort, only the trigger's removal tells of its end.
bool has_sent_core(const record::Record& record, const dump::Process& process) {
  const std::string flags = collect::variable_of(static_cast<pid_t>(process.pid), "CUDA_COREDUMP_GENERATION_FLAGS");
  return flags.find("skip_abort") != std::string::npos && trigger_of(record, process).path.empty();
}

// The driver gathers everything before it writes, which takes it some seconds for a full GPU.
std::string await_core(record::Record& record, const dump::Process& process) {
  const std::string setting = collect::text_in(record.core.file);
  const std::string pattern = pattern_for(setting, process);
  off_t size = 0;
  for (record::Nanoseconds grew_at = record::now();; record::pause_for(20 * record::millisecond)) {
    const CoreStage stage = record::load(record.core.stage);
    const bool is_over = stage >= CoreStage::written || native::has_ended(static_cast<pid_t>(process.pid));
    const Match file = newest_match(pattern);
    const timespec time = file.facts.st_mtim;
    // A name of the user's own may be that of an earlier run's core.
    const bool is_fresh = record.core.owns_file != 0
                              ? !file.path.empty()
                              : time.tv_sec * record::second + time.tv_nsec >= record.header.began_since_epoch;
    if (is_fresh && S_ISREG(file.facts.st_mode) && (is_over || collect::gpu::is_whole_core(file.path)))
      return file.path;
    const bool has_begun = stage == CoreStage::writing;
    const bool is_sent = setting.starts_with('|') || S_ISFIFO(file.facts.st_mode);
    if (is_sent && (is_over || (has_begun && has_sent_core(record, process))))
      throw Error("CUDA_COREDUMP_FILE has sent the core to a command");
    if (is_over || (has_begun && !is_sent && is_dead_end(pattern, file)))
      throw Error("the driver has left no core at " + setting);
    if (std::exchange(size, file.facts.st_size) != file.facts.st_size) grew_at = record::now();
    if (record::now() - grew_at > (has_begun ? patience_with_driver : patience_with_trigger))
      throw Error("the driver wrote no core. It writes none under Nsight Compute, or after a debugger has attached");
    record::store(record.header.requests.followed_at, record::now());
  }
}

std::string move_beside(const std::string& core, fs::path dump_path) {
  chmod(core.c_str(), 0600);
  const bool is_moved = !dump_path.empty() && rename(core.c_str(), dump_path.replace_extension("nvcudmp").c_str()) == 0;
  return is_moved ? dump_path.string() : core;
}

void tell(const dump::Dump& dump, const fs::path& path, bool is_taken) {
  if (!dump.inside) {
    return say(is_taken ? LogLevel::error : LogLevel::info,
               "the driver is ending " + render::process_title(dump.process) +
                   " with a GPU core, as it does at a fault. " + dump.gaps.back() + " The host's side is in " +
                   shown_path(path));
  }
  announce_report(dump, diagnose::diagnose(dump), path,
                  collect::variable_of(static_cast<pid_t>(dump.process.pid), "PATH"));
}

}  // namespace

bool is_core_pending(const record::Record& record) {
  const CoreStage stage = record::load(record.core.stage);
  return stage == CoreStage::writing || stage == CoreStage::written;
}

bool add_warps_by_core(dump::Dump& dump, const fs::path& dump_path, record::Record& record, pid_t pid) {
  std::string core;
  try {
    if (!is_core_pending(record)) pull_trigger(record, dump.process);
    core = await_core(record, dump.process);
    if (record.core.owns_file != 0) core = move_beside(core, dump_path);
    collect::gpu::add_sighting(dump, collect::gpu::load_core(core), pid);
    if (dump.inside) dump.inside->at = dump.taken_at;
  } catch (const Error& error) {
    note_unread_warps(dump, error.what());
  }
  if (!core.empty() || record::load(record.core.stage) >= CoreStage::written) return true;
  // A debugger's attach looks like the beginning of a core. Without one it was a core, even if none can be read.
  const auto status = native::read_task_status(pid);
  if (is_core_pending(record) && (!status || status->tracer == 0)) return true;
  CoreStage begun = CoreStage::writing;
  std::atomic_ref(record.core.stage).compare_exchange_strong(begun, CoreStage::armed);
  return false;
}

void report_core(record::Record& record, collect::Reading reading, pid_t pid) {
  reading.dump.trigger = dump::Trigger::request;
  collect::add_surroundings(reading.dump, pid);
  dump::Dump dump = collect::with_stacks(std::move(reading), pid);
  Shelf shelf(record, pid);
  fs::path path;
  const auto save = [&] {
    try {
      path = shelf.put(dump, diagnose::diagnose(dump), "core");
    } catch (const Error& error) {
      say(LogLevel::error, error.what());
    }
  };
  save();
  const bool is_taken = add_warps_by_core(dump, path, record, pid);
  if (dump.inside && !dump.inside->fault.empty()) dump.trigger = dump::Trigger::failure;
  save();
  tell(dump, path, is_taken);
  if (!is_taken) return;
  record::store(record.header.requests.reported, 1);
  run_on_dump(record.settings, path, pid);
  // With the user's skip_abort the program would go on, on a dead context whose calls may still succeed.
  const auto aborts = [&] { return record::load(record.core.stage) == CoreStage::written || native::has_ended(pid); };
  const bool must_abort = !record::wait_until(aborts, record::second / 2);
  record::store(record.core.stage, CoreStage::reported);
  if (!must_abort) return;
  native::send_signal(pid, SIGABRT);
  // The program may block that signal, or jump out of its handler.
  if (!record::wait_until([&] { return native::has_ended(pid); }, patience_with_abort, 10 * record::millisecond))
    native::send_signal(pid, SIGKILL);
}

dump::Dump dump_of_core(const fs::path& path) {
  dump::Dump dump = collect::blank_dump();
  dump.trigger = dump::Trigger::request;
  collect::gpu::add_sighting(dump, collect::gpu::load_core(path), 0);
  dump.process = {.name = fs::weakly_canonical(path).filename(), .state = dump::ProcessState::ended};
  return dump;
}

}  // namespace cuhang::cli
