#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cli/log.hpp"
#include "cli/output.hpp"
#include "dump/error.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* library_name = "libcuhang.so";
constexpr int cannot_execute = 126;
constexpr int not_found = 127;

fs::path find_library() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* place : {".", CUHANG_LIBRARY_FOLDER, "../lib"}) {
    std::error_code absent;
    if (fs::path library = fs::canonical(folder / place / library_name, absent); !absent) return library;
  }
  throw Error(fmt::format("cannot find {} in {} or in the library folder beside it", library_name, folder.string()));
}

// Last, so that a preload which must come first still does.
void append_to(const char* variable, const std::string& entry) {
  const std::string before = own_variable(variable);
  setenv(variable, (before.empty() ? entry : before + ":" + entry).c_str(), 1);
}

// The loader cuts LD_PRELOAD at blanks as well as colons, but its search path only at colons.
void preload(const fs::path& library) {
  if (own_variable("LD_PRELOAD").find(library_name) != std::string::npos) return;
  if (library.string().find(':') != std::string::npos)
    throw Error("cannot preload a path with a colon in it: " + library.string());
  const bool has_blank = library.string().find(' ') != std::string::npos;
  if (has_blank) append_to("LD_LIBRARY_PATH", library.parent_path());
  append_to("LD_PRELOAD", has_blank ? library_name : library);
}

[[noreturn]] void execute(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  execvp(words[0], words.data());
  const int failure = errno;
  say(LogLevel::error, fmt::format("cannot run {}: {}", command[0], std::strerror(failure)));
  _exit(failure == ENOENT ? not_found : cannot_execute);
}

sigset_t signals_to_pass_on() {
  sigset_t set;
  sigfillset(&set);
  for (const int own : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&set, own);
  return set;
}

// Returns the child's wait status.
int supervise(pid_t child, const sigset_t& signals) {
  for (int status = 0;;) {
    siginfo_t received{};
    if (sigwaitinfo(&signals, &received) < 0) continue;
    if (received.si_signo == SIGCHLD) {
      if (waitpid(child, &status, WNOHANG) == child) return status;
    } else if (received.si_code != SI_KERNEL || getpgid(child) != getpgrp() ||
               (received.si_signo == SIGHUP && getsid(0) == getpid())) {
      // What the terminal sends has already reached the whole group, but for a hang-up, which goes to the leader.
      if (received.si_pid != child) kill(child, received.si_signo);
    }
  }
}

// So that a shell sees the same status and message as without cuhang.
int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(status), SIG_DFL);
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace

int run(const std::vector<std::string>& command, const std::map<std::string, std::string>& settings) {
  preload(find_library());
  for (const auto& [name, value] : settings) {
    // Absolute, so that every process of the command means the same folder wherever it starts.
    const bool relative = name == "CUHANG_DIR" && !value.empty() && !value.starts_with("~/");
    setenv(name.c_str(), relative ? fs::absolute(value).c_str() : value.c_str(), 1);
  }
  const sigset_t signals = signals_to_pass_on();
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
  const auto inherited_handler = std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) fail_with_errno("cannot start a process");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
    std::signal(SIGCHLD, inherited_handler);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    execute(command);
  }
  return end_like(supervise(child, signals));
}

}  // namespace cuhang::cli
