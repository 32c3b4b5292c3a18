// Adds the stacks of the threads and of the launches to a reading.
#pragma once

#include <sys/types.h>

#include <functional>

#include "collect/reading.hpp"

namespace cuhang::collect {

// Pauses each thread briefly, unless `pid` is zero: then the process has ended. The work is done in a child, so that
// a crash or a dead network mount costs only the stacks. If they take long, `meanwhile` gets the dump without them.
dump::Dump with_stacks(Reading reading, pid_t pid, const std::function<void(const dump::Dump&)>& meanwhile = {});

}  // namespace cuhang::collect
