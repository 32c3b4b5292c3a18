// The rule for a compiler at work.
#pragma once

#include <optional>

#include "diagnose/stalls.hpp"
#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// Whatever is on the GPU meanwhile, such a stall is not waiting for it.
bool is_compiling(const dump::Dump& dump, const Stall& stall);

// If a compiler explains one of the stalls, or else the GPU's idleness.
std::optional<dump::Verdict> compiling(const dump::Dump& dump, const std::vector<Stall>& stalls);

}  // namespace cuhang::diagnose
