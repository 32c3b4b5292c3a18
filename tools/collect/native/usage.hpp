// What a process has used since it started.
#pragma once

#include <sys/types.h>

#include <optional>

#include "dump/dump.hpp"

namespace cuhang::collect::native {

// The time is left to the caller. Bytes count whatever passed through read and write, so files, caches and pipes alike.
std::optional<dump::Usage> usage_of(pid_t pid);

}  // namespace cuhang::collect::native
