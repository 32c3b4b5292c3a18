// Verdicts about work that did not run.
#pragma once

#include <optional>

#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// While the context that faulted still exists.
std::optional<dump::Verdict> gpu_fault(const dump::Dump& dump);

// Nothing for a failure that a library provokes and handles itself.
std::optional<dump::Verdict> call_failed(const dump::Dump& dump, const dump::Failure& failure);

}  // namespace cuhang::diagnose
