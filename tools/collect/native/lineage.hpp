// Where a process comes from.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace cuhang::collect::native {

// Its parent, then that one's, up to the first process.
std::vector<pid_t> ancestors_of(pid_t pid);

std::vector<std::string> command_of(pid_t pid);

// In seconds; zero if it has gone.
double age_of(pid_t pid);

// The processor time of one thread, in seconds.
double thread_seconds(pid_t tid);

}  // namespace cuhang::collect::native
