// The rules compare every waiting thread with every stream, and a report spells out every thread's stack. These limits
// keep a small file from costing much time or memory. cuhang's own dumps stay within them.
#pragma once

#include "dump/dump.hpp"

namespace cuhang::dump {

// Throws an Error that names the limit. Every index in the dump must be in range.
void check_limits(Dump& dump);

}  // namespace cuhang::dump
