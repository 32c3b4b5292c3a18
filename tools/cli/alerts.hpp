// Who else hears of a verdict: the user's own command, and Kubernetes.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "record/layout.hpp"

namespace cuhang::cli {

// CUHANG_ON_DUMP, with the environment of process `pid`, or if that has ended, of this one. It is waited for, but only
// so long.
void run_on_dump(const record::Settings& settings, const std::filesystem::path& path, pid_t pid);

// Replaces cuhang's earlier report there, and leaves what the program wrote. An empty one takes it back.
void write_termination_log(const record::Settings& settings, const std::string& report);

}  // namespace cuhang::cli
