// The processes under `cuhang run` that have reached a driver. Each adds its own pid, through the path in CUHANG_RUN.
#pragma once

#include <sys/types.h>

#include <set>

#include "collect/native/files.hpp"

namespace cuhang::cli {

class Roster {
 public:
  Roster();  // Sets the variable.

  [[nodiscard]] std::set<pid_t> all() const;

  // Those still running under this process. A pid alone proves nothing: it may be reused, or from another namespace.
  [[nodiscard]] std::set<pid_t> running() const;

 private:
  collect::native::Descriptor file_;
  std::string path_;
};

}  // namespace cuhang::cli
