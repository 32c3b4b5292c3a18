// The clock of the record: CLOCK_MONOTONIC, which the process and its collector share.
#pragma once

#include <cstdint>
#include <ctime>

namespace cuhang::record {

using Nanoseconds = std::int64_t;

inline constexpr Nanoseconds microsecond = 1000;
inline constexpr Nanoseconds millisecond = 1000 * microsecond;
inline constexpr Nanoseconds second = 1000 * millisecond;

inline Nanoseconds read_clock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * second + time.tv_nsec;
}

inline Nanoseconds now() { return read_clock(CLOCK_MONOTONIC); }

// A fifth of the cost of now(), and up to one scheduler tick behind it.
inline Nanoseconds roughly_now() { return read_clock(CLOCK_MONOTONIC_COARSE); }

inline timespec to_timespec(Nanoseconds time) { return {time / second, time % second}; }

inline void pause_for(Nanoseconds time) {
  const timespec span = to_timespec(time);
  nanosleep(&span, nullptr);
}

// Returns whether the condition came true in time.
template <class Condition>
bool wait_until(Condition condition, Nanoseconds patience, Nanoseconds step = millisecond) {
  const Nanoseconds deadline = now() + patience;
  while (!condition()) {
    if (now() >= deadline) return false;
    pause_for(step);
  }
  return true;
}

}  // namespace cuhang::record
