// The rule for a program that is stuck outside CUDA.
#pragma once

#include <optional>

#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// In seconds. A busy program also waits for its loader or a lock now and then.
inline constexpr double least_idle_time = 1;

// For a dump in which the GPU is idle. With `must_explain`, the user has said that the program should be busy, so a
// wait that is ordinarily healthy counts too.
std::optional<dump::Verdict> host_stall(const dump::Dump& dump, bool must_explain);

// What the main thread is doing, stuck or not. Empty if the dump has no threads.
std::string describe_host(const dump::Dump& dump);

}  // namespace cuhang::diagnose
