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
  pid_t head = 0;  // Of a family: the job is that process and its children.
};

// `block` holds NAME=value strings that each end with a zero. Nothing if they speak of no job, or of a job of one.
// An id tells apart the jobs that run at one time. A later run may have it again.
std::optional<Placement> placement_from(std::string_view block, const std::string& host, pid_t parent);

// Of a process on this host.
std::optional<Placement> placement_of(const record::Record& record);

// A shell at a terminal or a service manager starts children that have nothing to do with each other.
bool keeps_children_apart(pid_t parent, pid_t child);

// For a process without such variables. The second is nothing unless its first communicator has other processes in it.
Placement placement_in_family(pid_t head);
std::optional<Placement> placement_by_communicator(const record::Record& record);

std::string host_name();

}  // namespace cuhang::collect
