// A process's place in its job, from the variables that its launcher set.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "dump/ranks.hpp"
#include "record/layout.hpp"

namespace cuhang::collect {

struct Placement {
  dump::Job job;
  bool on_one_host = false;
};

// `block` holds NAME=value strings that each end with a zero. Nothing if they speak of no job, or of a job of one.
// An id tells apart the jobs that run at one time. A later run may have it again.
std::optional<Placement> placement_from(std::string_view block, const std::string& host, pid_t parent);

// Of a process on this host.
std::optional<Placement> placement_of(const record::Record& record);

// The job that a process without such variables forms with its parent's other children, should they use CUDA.
// Nothing under a shell at a terminal or a service manager, whose children have nothing to do with each other.
std::optional<Placement> placement_by_parent(pid_t pid, pid_t parent);

std::string host_name();

}  // namespace cuhang::collect
