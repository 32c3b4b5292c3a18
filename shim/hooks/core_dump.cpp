#include "hooks/core_dump.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "hooks/gpu.hpp"
#include "hooks/loader.hpp"
#include "hooks/session.hpp"
#include "record/core_trigger.hpp"
#include "recorder/log.hpp"

namespace cuhang::hooks {
namespace {

using record::CoreStage;
using record::load;
using record::store;
using recorder::LogLevel;

// The driver was seen to take from 3 to 20 ms.
constexpr record::Nanoseconds late_fault = 200 * record::millisecond;
constexpr record::Nanoseconds longest_report = 180 * record::second;

record::Record* armed = nullptr;
recorder::RecordFile* record_file = nullptr;
std::atomic<pid_t> armed_pid{0};
std::atomic<std::uint64_t> work_awaited{0};
bool has_own_contents = false;  // The user has said what goes into a core.
struct sigaction programs_action {};
void (*next_exit)(int) = nullptr;

// A forked child has let go of the record.
record::Core* own_core() { return armed_pid != 0 && armed_pid == getpid() ? &armed->core : nullptr; }

bool is_traced() {
  std::array<char, 1024> status{};
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  const bool is_read = read(file, status.data(), status.size() - 1) > 0;
  close(file);
  const char* field = is_read ? std::strstr(status.data(), "TracerPid:\t") : nullptr;
  return field != nullptr && field[sizeof "TracerPid:"] != '0';
}

// The program's handler gets its turn, but cannot save the process: not by returning, and not by an exit.
[[noreturn]] void abort_for_good() {
  static constinit thread_local bool is_aborting = false;
  if (std::exchange(is_aborting, true)) std::signal(SIGABRT, SIG_DFL);
  abort();
}

// Having written its core, the driver aborts. That waits here until the core has been read and reported.
void hold_abort(int signal) {
  const int saved_errno = errno;
  record::Core* core = own_core();
  const CoreStage stage = core != nullptr ? load(core->stage) : CoreStage::off;
  if (stage == CoreStage::writing ||
      (stage == CoreStage::armed && core->owns_file && access(core->file.data(), F_OK) == 0)) {
    store(core->stage, CoreStage::written);
    armed->header.requests.doorbell.ring();
  }
  const bool has_core = core != nullptr && load(core->stage) >= CoreStage::written;
  if (has_core && record::wait_until([&] { return load(core->stage) == CoreStage::reported; }, longest_report))
    record_file->remove();
  // Only once, since the program's handler may in turn call this one.
  const struct sigaction next = std::exchange(programs_action, {});
  sigaction(signal, &next, nullptr);
  if (has_core) abort_for_good();
  if (next.sa_handler == SIG_DFL) remove_core_trigger();
  raise(signal);
  errno = saved_errno;
}

void catch_abort() {
  struct sigaction own {};
  struct sigaction before {};
  own.sa_handler = hold_abort;
  if (sigaction(SIGABRT, &own, &before) == 0 && before.sa_handler != hold_abort) programs_action = before;
}

// The driver's own thread asks whether to show its progress as it begins a core, and as a debugger disables cores.
void note_core_begun(record::Core& core) {
  if (known_thread != nullptr || load(core.stage) != CoreStage::armed) return;
  if (is_traced()) return store(core.stage, CoreStage::off);
  catch_abort();
  store(core.stage, CoreStage::writing);
  armed->header.requests.doorbell.ring();
}

template <std::size_t size>
void make_folders(std::array<char, size> path) {
  for (char* slash = path.data(); (slash = std::strchr(slash + 1, '/')) != nullptr; *slash = '/') {
    *slash = '\0';
    mkdir(path.data(), 0777);
  }
  mkdir(path.data(), 0777);
}

// Returns whether the name is cuhang's own. The driver takes a % for a pattern, and a | for a command.
template <std::size_t size>
bool choose_path(std::array<char, size>& path, const char* variable, const char* folder, const char* ending) {
  if (const char* users = std::getenv(variable)) {
    snprintf(path.data(), size, "%s", users);
    return false;
  }
  utsname machine{};
  uname(&machine);
  const bool is_usable = folder != nullptr && folder[0] == '/' && std::strpbrk(folder, "%|") == nullptr &&
                         std::strlen(folder) + 128 < size && access(folder, W_OK | X_OK) == 0;
  snprintf(path.data(), size, "%s/cuhang-%.64s-%d-%llx.%s", is_usable ? folder : "/tmp", machine.nodename, getpid(),
           static_cast<unsigned long long>(record::now()), ending);
  return true;
}

const char* default_for(const record::Core& core, std::string_view name) {
  const bool has_flags = driver_version() >= 12050;
  if (name == "CUDA_ENABLE_COREDUMP_ON_EXCEPTION" || name == "CUDA_ENABLE_USER_TRIGGERED_COREDUMP") return "1";
  if (name == "CUDA_COREDUMP_FILE") return core.file.data();
  if (name == "CUDA_COREDUMP_PIPE") return core.pipe.data();
  if (has_own_contents) return nullptr;
  if (name == "CUDA_ENABLE_LIGHTWEIGHT_COREDUMP" && !has_flags) return "1";
  if (name != "CUDA_COREDUMP_GENERATION_FLAGS" || !has_flags) return nullptr;
  return "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory";
}

void before_sudden_exit() {
  await_late_fault();
  remove_core_trigger();
}

[[gnu::constructor]] void find_next_exit() {
  next_exit = reinterpret_cast<decltype(next_exit)>(find_symbol(RTLD_NEXT, "_exit"));
}

}  // namespace

void arm_core_dump(record::Record& record, recorder::RecordFile& file) {
  if (record.settings.gpu_dump != record::GpuDump::core) return;
  const char* obstacle = std::getenv("CUDA_MPS_PIPE_DIRECTORY") != nullptr ? "under MPS it would fault other clients"
                         : is_traced()                                     ? "the program is being debugged"
                                                                           : nullptr;
  if (obstacle != nullptr) return recorder::log(LogLevel::warn, "no GPU core will be taken: %s", obstacle);
  record::Core& core = record.core;
  if (std::getenv("CUDA_COREDUMP_FILE") == nullptr) make_folders(record.settings.directory);
  core.owns_file = choose_path(core.file, "CUDA_COREDUMP_FILE", record.settings.directory.data(), "nvcudmp");
  core.owns_pipe = choose_path(core.pipe, "CUDA_COREDUMP_PIPE", std::getenv("TMPDIR"), "trigger");
  has_own_contents = std::getenv("CUDA_COREDUMP_GENERATION_FLAGS") != nullptr ||
                     std::getenv("CUDA_ENABLE_LIGHTWEIGHT_COREDUMP") != nullptr;
  driver_version();
  store(core.stage, CoreStage::armed);
  armed = &record;
  record_file = &file;
  armed_pid = getpid();
  catch_abort();
  at_quick_exit(before_sudden_exit);
}

char* core_dump_variable(const char* name, char* value) {
  record::Core* core = armed_pid != 0 && std::strstr(name, "COREDUMP") != nullptr ? own_core() : nullptr;
  if (core == nullptr) return value;
  if (std::strcmp(name, "CUDA_COREDUMP_SHOW_PROGRESS") == 0) note_core_begun(*core);
  return value != nullptr ? value : const_cast<char*>(default_for(*core, name));
}

void await_late_fault() {
  record::Core* core = own_core();
  if (core == nullptr || load(core->stage) == CoreStage::off) return;
  std::uint64_t work = 0;
  for (const record::Stream& stream : armed->streams) work += load(stream.queued);
  const auto has_begun = [&] { return load(core->stage) >= CoreStage::writing; };
  record::wait_until(has_begun, work_awaited.exchange(work) != work ? late_fault : 0);
  record::wait_until([&] { return !has_begun() || load(core->stage) == CoreStage::reported; }, longest_report);
  if (load(core->stage) == CoreStage::writing && !is_traced()) {
    recorder::log(LogLevel::error, "ending process %d: the driver has begun a GPU core, as it does at a fault",
                  getpid());
    store(core->stage, CoreStage::reported);
  }
  if (load(core->stage) >= CoreStage::written) abort_for_good();
}

void remove_core_trigger() {
  if (const record::Core* core = own_core()) record::remove_trigger(*core);
}

// The children of Python's multiprocessing end this way. It must end in a tail call, which a function that is known not
// to return never does: ThreadSanitizer sets its exit status here, unless this library is the caller.
CUHANG_EXPORT void exit_at_once(int status) asm("_exit");
[[gnu::optimize("O2")]] void exit_at_once(int status) {
  before_sudden_exit();
  if (next_exit == nullptr) syscall(SYS_exit_group, status);
  next_exit(status);
}

CUHANG_EXPORT void _Exit(int status) noexcept { _exit(status); }

}  // namespace cuhang::hooks
