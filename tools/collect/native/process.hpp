#pragma once

#include <sys/types.h>

#include "dump/dump.hpp"

namespace cuhang::collect::native {

// A zombie has ended. A process is stopped when all its threads are, by a signal or a debugger.
dump::ProcessState process_state(pid_t pid);

inline bool has_ended(pid_t pid) { return process_state(pid) == dump::ProcessState::ended; }

// Fills in the state, host and system; and the name and command, unless the process has taken them with it.
void describe_process(pid_t pid, dump::Process& process);

}  // namespace cuhang::collect::native
