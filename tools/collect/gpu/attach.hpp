// Reads the warps of a live process through cuda-gdb, and lets it go on.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "dump/dump.hpp"

namespace cuhang::collect::gpu {

// Gives a sighting, or throws an Error. The work is done by a child in a session of its own. At the deadline, or if
// this process ends, that child stays to detach once cuda-gdb can.
dump::Dump attach(pid_t pid, const std::string& debugger, const std::vector<std::string>& environment,
                  std::chrono::milliseconds deadline);

}  // namespace cuhang::collect::gpu
