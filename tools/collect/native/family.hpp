// The descendants of a process.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <vector>

#include "dump/dump.hpp"

namespace cuhang::collect::native {

// The nearest first, without their threads. cuhang's own processes and what they started are left out.
std::vector<dump::Child> list_descendants(pid_t pid, std::size_t most);

}  // namespace cuhang::collect::native
