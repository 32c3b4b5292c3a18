// Whether the driver can keep the PTX that it has compiled.
#pragma once

#include <sys/types.h>

#include "dump/dump.hpp"

namespace cuhang::collect {

dump::JitCache jit_cache_of(const dump::Settings& settings, pid_t pid);

}  // namespace cuhang::collect
