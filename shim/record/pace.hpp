// How often the watchdog and the collector look, for a given timeout.
#pragma once

#include <algorithm>

#include "record/clock.hpp"

namespace cuhang::record {

constexpr Nanoseconds tick(Nanoseconds timeout) {
  return timeout == 0 ? 100 * millisecond : std::clamp(timeout / 10, 10 * millisecond, 100 * millisecond);
}

// A watchdog that has been silent for longer was stopped or frozen with its process.
constexpr Nanoseconds longest_silence(Nanoseconds timeout) {
  return tick(timeout) + (timeout == 0 ? second : std::clamp(timeout / 2, 100 * millisecond, second));
}

}  // namespace cuhang::record
