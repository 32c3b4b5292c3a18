// Stops threads just long enough to sample them, in a way that they cannot tell.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collect/native/sample.hpp"

namespace cuhang::collect::native {

struct Trace {
  std::optional<Sample> sample;
  std::string obstacle;  // Why there is no sample.
};

// Has an entry for each thread. None is left attached or stopped, even if this process is killed meanwhile.
std::map<pid_t, Trace> trace_threads(const std::vector<pid_t>& tids, const Sampler& sampler);

}  // namespace cuhang::collect::native
