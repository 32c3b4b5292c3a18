// From a dump to its verdict. A pure function: the same dump gives the same verdict on any machine.
#pragma once

#include <algorithm>

#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// How long a wait must have lasted in a dump that someone has asked for. They suspect a hang, so a second is enough.
inline double patience_of(double timeout) { return timeout > 0 ? std::min(timeout, 1.0) : 1.0; }

dump::Verdict diagnose(const dump::Dump& dump);

}  // namespace cuhang::diagnose
