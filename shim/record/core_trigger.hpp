// The pipe through which the driver is asked for a core. The driver leaves it behind when its process does not exit.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include "record/layout.hpp"

namespace cuhang::record {

// Not one of the user's own naming. The record may be damaged, or another user's. Safe in a signal handler.
inline void remove_trigger(const Core& core) {
  if (core.owns_pipe == 0) return;
  auto path = core.pipe;
  path.back() = '\0';
  if (struct stat file{}; lstat(path.data(), &file) == 0 && S_ISFIFO(file.st_mode) && file.st_uid == geteuid() &&
                          std::string_view(path.data()).ends_with(".trigger"))
    unlink(path.data());
}

}  // namespace cuhang::record
