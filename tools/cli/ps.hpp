// `cuhang ps`.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace cuhang::cli {

struct Listing {
  std::vector<pid_t> pids;  // All, if empty.
  std::string timeout;      // In place of each process's own, unless empty.
  bool watch = false;
  bool json = false;
  bool prometheus = false;
  bool check = false;
};

// Returns the exit status, or throws an Error.
int list_processes(const Listing& listing);

}  // namespace cuhang::cli
