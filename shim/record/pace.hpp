// How often the watchdog and the collector look, for a given timeout.
#pragma once

#include <algorithm>

#include "record/layout.hpp"

namespace cuhang::record {

constexpr Nanoseconds tick(Nanoseconds timeout) {
  return timeout == 0 ? 100 * millisecond : std::clamp(timeout / 10, 10 * millisecond, 100 * millisecond);
}

// A wait this old already has a collector standing by, so that Ctrl-C or a kill before the timeout is explained too.
inline constexpr Nanoseconds early_look = 2 * second;

// A kernel that has run for this long is worth a word if the program exits without it.
inline constexpr Nanoseconds long_unfinished = second;

// A rank whose GPU has finished nothing for this long begins to look whether its job has stalled on another host.
constexpr Nanoseconds quiet_time(Nanoseconds timeout) { return std::min(timeout, 30 * second); }

inline bool may_be_a_rank(const Record& record) {
  return load(record.launcher.has_variables) != 0 || load(record.ranks.communicators_used) != 0;
}

// A watchdog that has been silent for longer was stopped or frozen with its process.
constexpr Nanoseconds longest_silence(Nanoseconds timeout) {
  return tick(timeout) + (timeout == 0 ? second : std::clamp(timeout / 2, 100 * millisecond, second));
}

}  // namespace cuhang::record
