// Whether a process that keeps others waiting is at work.
#pragma once

#include <string>

#include "dump/dump.hpp"

namespace cuhang::diagnose {

inline constexpr const char* working_on_gpu = "running work on its GPU";

// "writing 210.0 MB a second", or empty. Spinning, polling and a trickle of log lines are not work.
std::string effort_of(const dump::Dump& dump);

}  // namespace cuhang::diagnose
