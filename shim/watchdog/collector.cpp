// The supervisor and, until its exec, the collector share the program's memory and the watchdog thread's own
// variables. They make system calls directly, so that no hook and no lock of the C library is involved.
#include "watchdog/collector.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "watchdog/clones.hpp"

// The `cuhang` executable. Its pages are not touched until it is needed.
extern "C" const char cuhang_executable[];
extern "C" const char cuhang_executable_end[];

namespace cuhang::watchdog {
namespace {

constexpr int could_not_start = 127;
constexpr std::array<const char*, 3> arguments = {"cuhang", "collect", nullptr};

// Without LD_PRELOAD above all.
constexpr std::array<const char*, 1> no_environment = {nullptr};

// A test runner points stderr at a nameless file, which it shows only if the test ends. It keeps the real one open.
void escape_capture(const struct stat& first_stderr) {
  constexpr int descriptors_searched = 256;
  const auto is_first = [&](const struct stat& file) {
    return file.st_dev == first_stderr.st_dev && file.st_ino == first_stderr.st_ino;
  };
  struct stat file {};
  if (fstat(STDERR_FILENO, &file) != 0 || is_first(file) || !S_ISREG(file.st_mode) || file.st_nlink != 0) return;
  for (int descriptor = STDERR_FILENO + 1; descriptor < descriptors_searched; ++descriptor) {
    const bool writable = (syscall(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
    if (fstat(descriptor, &file) == 0 && is_first(file) && writable &&
        syscall(SYS_dup3, descriptor, STDERR_FILENO, 0) >= 0)
      return;
  }
}

// Leaves stderr and the record. Holding the program's pipes, sockets or GPU open would change how it ends.
bool arrange_descriptors(const recorder::RecordFile& file, const struct stat& first_stderr) {
  escape_capture(first_stderr);
  syscall(SYS_close, STDIN_FILENO);
  syscall(SYS_close, STDOUT_FILENO);
  // A descriptor 2 that closes on exec is a file that the program opened after it closed stderr.
  // So is any descriptor 2 of a program that was started without one.
  if (syscall(SYS_fcntl, STDERR_FILENO, F_GETFD) != 0 || first_stderr.st_mode == 0) syscall(SYS_close, STDERR_FILENO);
  const int record = file.reopen();
  if (record < 0) return false;
  if (record != record::collector_descriptor) syscall(SYS_dup3, record, record::collector_descriptor, 0);
  syscall(SYS_fcntl, record::collector_descriptor, F_SETFD, 0);
  syscall(SYS_close, STDIN_FILENO);
  close_from(record::collector_descriptor + 1);
  for (long descriptor = 0; descriptor >= 0 && descriptor <= STDERR_FILENO;) {
    descriptor = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
  }
  close_from(record::collector_descriptor + 1);
  return true;
}

void execute_embedded() {
  constexpr unsigned executable = 0x10;  // MFD_EXEC, which kernels before 6.3 refuse.
  long file = syscall(SYS_memfd_create, "cuhang", MFD_CLOEXEC | executable);
  if (file < 0) file = syscall(SYS_memfd_create, "cuhang", MFD_CLOEXEC);
  for (const char* next = cuhang_executable; next != cuhang_executable_end;) {
    const long written = syscall(SYS_write, file, next, cuhang_executable_end - next);
    if (written <= 0) return;
    next += written;
  }
  syscall(SYS_execveat, file, "", arguments.data(), no_environment.data(), AT_EMPTY_PATH);
}

// Returns the collector's status. Its orphans would go to a program that is pid 1 or a subreaper, so they get a moment.
int await_family(pid_t collector) {
  int status = 0;
  for (long ended = 0; ended >= 0 && ended != collector;) ended = syscall(SYS_wait4, -1, &status, 0, nullptr);
  const timespec step = record::to_timespec(10 * record::millisecond);
  for (int steps = 0; steps < 100;) {
    const long ended = syscall(SYS_wait4, -1, nullptr, WNOHANG, nullptr);
    if (ended < 0) break;
    if (ended == 0) syscall(SYS_nanosleep, &step, nullptr), ++steps;
  }
  return status;
}

}  // namespace

Collector::Collector(const recorder::RecordFile& file, const Home& home)
    : file_(file), standard_error_(home.standard_error) {
  char* slash = realpath(home.library_path, folder_.data()) == nullptr ? nullptr : std::strrchr(folder_.data(), '/');
  (slash != nullptr ? *slash : folder_[0]) = '\0';
}

// Only a child that never execs keeps an exit signal of zero, so one such stands between the program and the collector.
bool Collector::start() {
  host_ = getpid();
  // A debugger would take it for a thread of the program, and follow it into the collector.
  pid_t pid = __clone(supervise, stacks_.end(), CLONE_VM | CLONE_UNTRACED, this);
  if (pid < 0 && errno == EINVAL) pid = __clone(supervise, stacks_.end(), SIGCHLD, this);  // All that qemu-user can do.
  if (pid > 0) record::store(pid_, pid);
  return pid > 0;
}

std::optional<bool> Collector::reap() {
  int status = 0;
  if (pid_ == 0 || waitpid(pid_, &status, WNOHANG | __WALL) == 0) return std::nullopt;
  record::store(pid_, 0);
  record::store(process_, 0);
  return status == 0;
}

int Collector::supervise(void* self) {
  auto& collector = *static_cast<Collector*>(self);
  // Sharing the program's memory, it would keep that alive. Its end also tells the collector of the program's.
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  syscall(SYS_prctl, PR_SET_NAME, "cuhang", 0, 0, 0);
  // With the program's SIG_IGN, a wait would give no status, and last until every orphan had ended.
  constexpr std::array<std::uint64_t, 4> default_action{};
  syscall(SYS_rt_sigaction, SIGCHLD, default_action.data(), nullptr, sizeof(std::uint64_t));
  if (syscall(SYS_getppid) != collector.host_ || !arrange_descriptors(collector.file_, collector.standard_error_))
    return could_not_start;
  const pid_t child =
      __clone(execute, &collector.stacks_[collector.stacks_.size() / 2], CLONE_VM | CLONE_VFORK | SIGCHLD, self);
  close_from(0);
  return child < 0 ? could_not_start : await_family(child) != 0 ? 1 : 0;
}

int Collector::execute(void* self) {
  record::store(static_cast<Collector*>(self)->process_, static_cast<pid_t>(syscall(SYS_getpid)));
  execute_embedded();
  const std::string_view folder = static_cast<Collector*>(self)->folder_.data();
  std::array<char, sizeof folder_ + record::collector_places.back().size() + 1> path;
  for (const std::string_view name : record::collector_places) {
    *std::ranges::copy(name, std::ranges::copy(folder, path.begin()).out).out = '\0';
    if (!folder.empty()) syscall(SYS_execve, path.data(), arguments.data(), no_environment.data());
  }
  return could_not_start;
}

}  // namespace cuhang::watchdog
