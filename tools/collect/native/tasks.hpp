// What /proc says about threads. Ids are those of this process's pid namespace unless stated otherwise.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/visits.hpp"

namespace cuhang::collect::native {

struct TaskStatus {
  char letter = '?';  // R, S, D, T, t, Z...
  std::string state;  // The same in words.
  pid_t own_id = 0;   // In the thread's own pid namespace.
  pid_t tracer = 0;
  pid_t process = 0;
  std::uint64_t blocked_signals = 0;  // Signal 1 is the lowest bit.

  [[nodiscard]] bool blocks(int signal) const { return (blocked_signals >> (signal - 1) & 1) != 0; }
  [[nodiscard]] bool ended() const { return letter == 'Z' || letter == 'X'; }
  [[nodiscard]] bool uninterruptible() const { return letter == 'D'; }
  [[nodiscard]] bool stopped() const { return letter == 'T' || letter == 't'; }
};

// A thread that is not running, and whose usage is what it was before, has not run in between.
struct Usage {
  bool running = false;
  std::uint64_t switches = 0;
  std::chrono::nanoseconds busy{};  // On a processor. Zero where the kernel does not count it.

  bool operator==(const Usage&) const = default;
};

// The main thread comes first. Empty if there is no such process.
std::vector<pid_t> list_tasks(pid_t pid);

// An entry of /proc/TID/task/TID, which describes that thread alone.
std::string task_path(pid_t tid, std::string_view entry);

// For the entries that Linux shows only to those who may trace the thread. The attendant reads what this process
// cannot.
std::string read_guarded(pid_t tid, record::Favour::Kind entry);

std::optional<TaskStatus> read_task_status(pid_t tid);
std::optional<Usage> read_usage(pid_t tid);
std::string read_task_name(pid_t tid);

// Also right where /proc is that of an outer pid namespace.
void send_signal(pid_t pid, int signal);

// A thread through which the process's memory and files can be reached. That is `pid`, unless the main thread has
// exited and left others running.
pid_t living_task(pid_t pid);

}  // namespace cuhang::collect::native
