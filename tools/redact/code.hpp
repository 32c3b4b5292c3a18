// Redacts modules and frames. Each frame stays the user's, a framework's, CUDA's or the system's, which the rules go
// by.
#pragma once

#include "dump/code.hpp"
#include "redact/aliases.hpp"

namespace cuhang::redact {

void redact_code(dump::Code& code, Aliases& aliases);

// A well-known library's name without its folder, or else an alias.
std::string redact_module_path(const std::string& path, Aliases& aliases);

}  // namespace cuhang::redact
