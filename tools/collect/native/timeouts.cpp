#include "collect/native/timeouts.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "collect/native/system_call.hpp"
#include "record/clock.hpp"

namespace cuhang::collect::native {
namespace {

// In seconds. `clock` is set if the time is a deadline and not a span.
std::optional<double> time_at(const Memory& memory, std::uint64_t address,
                              std::optional<clockid_t> clock = std::nullopt) {
  const auto time = address == 0 ? std::nullopt : memory.read<timespec>(address);
  if (!time) return std::nullopt;
  const double now = clock ? static_cast<double>(record::read_clock(*clock)) / 1e9 : 0;
  return static_cast<double>(time->tv_sec) + static_cast<double>(time->tv_nsec) / 1e9 - now;
}

std::optional<double> from_milliseconds(std::uint64_t word) {
  const auto milliseconds = static_cast<int>(word);
  return milliseconds < 0 ? std::nullopt : std::optional(milliseconds / 1e3);
}

std::optional<double> timeout_of(const KernelEntry& entry, const Memory& memory) {
  const auto& words = entry.arguments;
  const auto clock_if = [](bool is_deadline, bool is_real) {
    return is_deadline ? std::optional<clockid_t>(is_real ? CLOCK_REALTIME : CLOCK_MONOTONIC) : std::nullopt;
  };
  switch (entry.number.value_or(-1)) {
    case SYS_restart_syscall: return 0;  // It was a timed call, and nothing says which.
    case SYS_nanosleep: return time_at(memory, words[0]);
    case SYS_clock_nanosleep:
      return time_at(memory, words[2], clock_if((words[1] & TIMER_ABSTIME) != 0, words[0] == CLOCK_REALTIME));
    case SYS_futex:
      return time_at(
          memory, words[3],
          clock_if((words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET, (words[1] & FUTEX_CLOCK_REALTIME) != 0));
#ifdef SYS_poll  // Newer architectures have only the forms below.
    case SYS_poll: return from_milliseconds(words[2]);
    case SYS_select: return time_at(memory, words[4]);  // Its microseconds read as less, which errs on the safe side.
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait: return from_milliseconds(words[3]);
    case SYS_epoll_pwait2:
    case SYS_semtimedop: return time_at(memory, words[3]);
    case SYS_ppoll:
    case SYS_rt_sigtimedwait: return time_at(memory, words[2]);
    case SYS_pselect6: return time_at(memory, words[4]);
    default: return std::nullopt;
  }
}

}  // namespace

bool wakes_within(pid_t tid, const Memory& memory, std::chrono::nanoseconds time) {
  const auto entry = read_kernel_entry(tid);
  const auto timeout = entry ? timeout_of(*entry, memory) : std::nullopt;
  return timeout && std::chrono::duration<double>(*timeout) <= time;
}

}  // namespace cuhang::collect::native
