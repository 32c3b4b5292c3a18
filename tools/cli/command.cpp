#include "cli/command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "cli/log.hpp"
#include "dump/error.hpp"

namespace cuhang::cli {
namespace {

using collect::native::Descriptor;

constexpr int cannot_execute = 126;
constexpr int not_found = 127;

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool receives_byte(const Descriptor& pipe) {
  char byte = 0;
  return TEMP_FAILURE_RETRY(read(pipe.get(), &byte, 1)) == 1;
}

pid_t start_process() {
  const pid_t pid = fork();
  if (pid < 0) fail_with_errno("cannot start a process");
  return pid;
}

void mask(int how, int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  sigprocmask(how, &one, nullptr);
}

// SIGKILL cannot be passed on, but it closes the pipe. The guard also stops when anyone in the group wants the
// terminal, which the command itself may not if it is only a launcher.
[[noreturn]] void guard(const Descriptor& lifeline) {
  setpgid(0, 0);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (standard != lifeline.get()) close(standard);
  }
  for (const int signal : {SIGTTIN, SIGTTOU}) {
    std::signal(signal, SIG_DFL);
    mask(SIG_UNBLOCK, signal);
  }
  receives_byte(lifeline);
  kill(-getpid(), SIGKILL);
  _exit(0);
}

[[noreturn]] void execute(const std::vector<std::string>& command, const Descriptor& failures) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int failure = errno;
  std::ignore = write(failures.get(), "", 1);
  say(LogLevel::error, fmt::format("cannot run {}: {}", command[0], std::strerror(failure)));
  _exit(failure == ENOENT ? not_found : cannot_execute);
}

}  // namespace

sigset_t Command::signals() {
  sigset_t set;
  sigfillset(&set);
  for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&set, own);
  return set;
}

Command::Command(const std::vector<std::string>& command)
    : terminal_(open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK)) {
  const sigset_t blocked = signals();
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &blocked, &inherited_mask);
  const auto inherited_handler = std::signal(SIGCHLD, SIG_DFL);
  start_guard();
  start_command(command, inherited_mask, inherited_handler);
}

// What the command has left running goes on, as it would without cuhang.
Command::~Command() {
  take_terminal_back();
  kill(guard_, SIGKILL);
  waitpid(guard_, nullptr, 0);
}

void Command::start_guard() {
  Pipe lifeline = make_pipe();
  guard_ = start_process();
  if (guard_ == 0) {
    lifeline.writing = {};
    guard(lifeline.reading);
  }
  setpgid(guard_, guard_);
  lifeline_ = std::move(lifeline.writing);
}

void Command::start_command(const std::vector<std::string>& command, const sigset_t& mask, sighandler_t on_child) {
  Pipe failures = make_pipe();
  child_ = start_process();
  if (child_ == 0) {
    setpgid(0, guard_);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // In case it leaves the group.
    prctl(PR_SET_PTRACER, getppid());  // Yama admits only ancestors, and a sibling takes the stacks.
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execute(command, failures.writing);
  }
  failures.writing = {};
  started_ = !receives_byte(failures.reading);
}

void Command::signal_group(int signal) const {
  kill(-guard_, signal);
  if (const pid_t group = getpgid(child_); group > 0 && group != guard_)
    kill(group == child_ ? -child_ : child_, signal);
}

void Command::pass_on(int signal) {
  switch (signal) {
    case SIGTTIN:
    case SIGTTOU:
      // Another command of the pipeline, such as a pager, wants the terminal.
      if (take_terminal_back()) {
        kill(0, SIGCONT);
        return;
      }
      signal = SIGTSTP;
      [[fallthrough]];
    case SIGTSTP:
    case SIGCONT: suspending_ = signal == SIGTSTP; [[fallthrough]];
    case SIGINT:
    case SIGQUIT:
    case SIGHUP:
    case SIGTERM:
    case SIGWINCH: return signal_group(signal);
    default: kill(child_, signal);
  }
}

std::optional<int> Command::check() {
  siginfo_t stop{};
  if (waitid(P_PID, guard_, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid != 0 && stop.si_status != SIGSTOP)
    follow_stop(stop.si_status);
  int status = 0;
  if (waitpid(child_, &status, WNOHANG | WUNTRACED) != child_) return std::nullopt;
  if (WIFSTOPPED(status)) {
    follow_stop(WSTOPSIG(status));
    return std::nullopt;
  }
  // The keys that ended the command would also have reached the script that started it.
  const bool by_keys = WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGQUIT);
  if (take_terminal_back() && by_keys) kill(0, WTERMSIG(status));
  return status;
}

void Command::follow_stop(int signal) {
  const bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
  if (wants_terminal && has_terminal(getpgrp())) {
    const pid_t group = getpgid(child_);
    tcsetpgrp(terminal_.get(), group == child_ ? group : guard_);
  }
  const bool in_front = is_in_front();
  if (wants_terminal && in_front) return signal_group(SIGCONT);
  // Whoever stopped the command alone will also continue it alone.
  if (!wants_terminal && !in_front && !suspending_) return;
  if (suspend(wants_terminal ? signal : SIGTSTP)) return;
  // No shell will ever bring an orphaned group to the front. Orphaning the command's too turns its stop into an error.
  if (wants_terminal && setsid() < 0) signal_group(SIGHUP);
  signal_group(SIGCONT);
}

// Stops as the command did, so that the shell sees it. Returns false if the kernel refused, as in an orphaned group.
bool Command::suspend(int signal) {
  take_terminal_back();
  kill(std::exchange(suspending_, false) ? getpid() : 0, signal);
  mask(SIG_UNBLOCK, signal);
  mask(SIG_BLOCK, signal);
  sigset_t pending;
  if (sigpending(&pending) != 0 || sigismember(&pending, SIGCONT) != 1) return false;
  // At once, or the same stop would be followed again on behalf of another member of the group.
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGCONT);
  sigwaitinfo(&wanted, nullptr);
  signal_group(SIGCONT);
  return true;
}

bool Command::has_terminal(pid_t group) const { return terminal_ && tcgetpgrp(terminal_.get()) == group; }

// A shell moves into a group of its own.
bool Command::is_in_front() const { return has_terminal(guard_) || has_terminal(child_); }

bool Command::take_terminal_back() { return is_in_front() && tcsetpgrp(terminal_.get(), getpgrp()) == 0; }

}  // namespace cuhang::cli
