// The rule for a process that died by a signal.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// For a dump that has a crash.
dump::Verdict crash(const dump::Dump& dump);

}  // namespace cuhang::diagnose
