// For the processes and threads that are started past the C library.
#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// glibc's own. The thread sanitizer takes a call of `clone` for a fork.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace cuhang::watchdog {

// For a clone that has its own copy of the program's descriptors.
inline void close_from(int first) {
  constexpr long close_range_call = 436;
  if (syscall(close_range_call, first, ~0U, 0) == 0) return;
  rlimit limit{};
  syscall(SYS_getrlimit, RLIMIT_NOFILE, &limit);
  for (rlim_t descriptor = first; descriptor < limit.rlim_cur; ++descriptor) syscall(SYS_close, descriptor);
}

}  // namespace cuhang::watchdog
