// What a stall's refreshed dump keeps of the one before it.
#pragma once

#include "dump/dump.hpp"

namespace cuhang::collect {

// The process's usage, and the glimpses of each compilation that is still going on. The first and the newest stay.
void carry_history(const dump::Dump& earlier, dump::Dump& fresh);

}  // namespace cuhang::collect
