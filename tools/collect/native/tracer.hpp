// Stops threads just long enough to sample them, in a way that they cannot tell.
#pragma once

#include <sys/types.h>

#include <functional>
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

// Why a thread had better not be stopped; empty if there is no reason.
using Objection = std::function<std::string(pid_t tid)>;
std::string reason_to_leave_alone(pid_t tid);

// Has an entry for each thread. None is left attached or stopped, even if this process is killed meanwhile.
std::map<pid_t, Trace> trace_threads(const std::vector<pid_t>& tids, const Sampler& sampler,
                                     const Objection& objection);

}  // namespace cuhang::collect::native
