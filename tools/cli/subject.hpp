// From the process that the user has at hand, such as a launcher, to the ones that use CUDA.
#pragma once

#include <sys/types.h>

#include <vector>

namespace cuhang::cli {

// Those that have a record.
std::vector<pid_t> watched_descendants(pid_t pid);

// For a `cuhang run`, what it runs. Throws an Error if that is several watched processes.
pid_t process_meant_by(pid_t pid);

}  // namespace cuhang::cli
