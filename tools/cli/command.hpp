// The command of `cuhang run`, in a process group of its own. That keeps Ctrl-C from it until it has been looked at,
// and leaves to this class what the terminal and the shell would otherwise do for it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "collect/native/files.hpp"

namespace cuhang::cli {

class Command {
 public:
  // Blocks `signals()` in this process for good. The command starts with the signal state that this one had.
  explicit Command(const std::vector<std::string>& command);
  ~Command();
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  static sigset_t signals();

  [[nodiscard]] pid_t pid() const { return child_; }
  [[nodiscard]] bool has_started() const { return started_; }

  void pass_on(int signal);

  // After a SIGCHLD. Sees to a stop, and returns the wait status once the command has ended.
  std::optional<int> check();

 private:
  void start_guard();
  void start_command(const std::vector<std::string>& command, const sigset_t& mask, sighandler_t on_child);
  void signal_group(int signal) const;
  void follow_stop(int signal);
  bool suspend(int signal);
  [[nodiscard]] bool has_terminal(pid_t group) const;
  [[nodiscard]] bool is_in_front() const;
  bool take_terminal_back();

  collect::native::Descriptor terminal_;
  collect::native::Descriptor lifeline_;
  pid_t guard_ = 0;  // It leads the group, so that the command is as free to call setsid() as in a script.
  pid_t child_ = 0;
  bool started_ = false;
  bool suspending_ = false;
};

}  // namespace cuhang::cli
