// What `cuhang run` has to say about its command. Everything goes to stderr, and nothing throws.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>

#include "record/layout.hpp"

namespace cuhang::cli {

struct Ending {
  pid_t pid;  // Of the command.
  int status;
};

// At Ctrl-C. Silent if the process is getting on, or if its stall has been reported.
void report_interrupted(pid_t pid, const record::Settings& settings);

// Keeps a process's own collector from reporting the same Ctrl-C.
void note_interrupt_reported(pid_t pid);

// A second Ctrl-C has been passed on. Says why, if the process goes on using CUDA all the same.
void report_survival(pid_t pid, const record::Settings& settings);

// CUHANG_IDLE_TIMEOUT has passed before any process reached a driver.
void report_slow_start(pid_t pid, const record::Settings& settings);

// Removes the records that these processes have left. One with work that nobody has been told of becomes a dump.
// With no `ending`, the user ended the command, and no death counts as a crash.
void clear_leftovers(const std::set<pid_t>& pids, std::optional<Ending> ending, const record::Settings& settings);

void report_no_driver(const std::string& program);

}  // namespace cuhang::cli
