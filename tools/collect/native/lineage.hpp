// Where a process comes from.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace cuhang::collect::native {

// Of a thread or a process. All is zero if it has gone.
struct Standing {
  std::string name;
  pid_t parent = 0;
  double cpu_seconds = 0;  // Of that one thread.
  double started_at = 0;   // In seconds since the machine did.
  int wait_status = 0;
};

Standing standing_of(pid_t tid);

// Its parent, then that one's, up to the first process.
std::vector<pid_t> ancestors_of(pid_t pid);

std::vector<std::string> command_of(pid_t pid);

// The variables that it started with, as NAME=value strings that each end with a zero.
std::string environment_of(pid_t pid);

// In seconds; zero if it has gone.
double age_of(pid_t pid);

}  // namespace cuhang::collect::native
