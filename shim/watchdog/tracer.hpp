// Under Yama only an ancestor or one named process may trace this one. cuhang borrows that name while it needs it.
// The program may have a use for it too, as MPI libraries do, and Linux has no way to read it back.
#pragma once

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace cuhang::watchdog {

inline constinit std::atomic<unsigned long> programs_tracer{0};

// Zero gives the name back.
inline void name_tracer(pid_t pid) {
  const unsigned long own = programs_tracer;
  if (own != PR_SET_PTRACER_ANY)
    syscall(SYS_prctl, PR_SET_PTRACER, pid != 0 ? static_cast<unsigned long>(pid) : own, 0, 0, 0);
}

}  // namespace cuhang::watchdog
