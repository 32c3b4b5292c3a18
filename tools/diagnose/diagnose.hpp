// From a dump to its verdict. A pure function: the same dump gives the same verdict on any machine.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// Someone who asks for a dump suspects a hang, so there a wait counts after this many seconds at most.
inline constexpr double timeout_on_request = 1;

dump::Verdict diagnose(const dump::Dump& dump);

}  // namespace cuhang::diagnose
