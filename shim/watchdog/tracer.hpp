// Under Yama only an ancestor or one named process may trace this one. cuhang borrows that name while it needs it.
// The program may have a use for it too, as MPI libraries do, and Linux has no way to read it back.
#pragma once

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace cuhang::watchdog {

inline constinit std::atomic<unsigned long> programs_tracer{0};
inline constinit std::atomic<pid_t> tracer_named_in{0};  // The name does not pass to a forked child.

// Zero gives the name back.
inline void name_tracer(pid_t pid) {
  unsigned long own = tracer_named_in == getpid() ? programs_tracer.load() : 0;
  if (own == PR_SET_PTRACER_ANY) return;
  // Linux refuses the name of a process that has ended, and would leave the borrower in its place.
  if (own != 0 && kill(static_cast<pid_t>(own), 0) != 0 && errno == ESRCH) own = 0;
  syscall(SYS_prctl, PR_SET_PTRACER, pid != 0 ? static_cast<unsigned long>(pid) : own, 0, 0, 0);
}

}  // namespace cuhang::watchdog
