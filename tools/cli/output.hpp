// Puts a dump before the user, with the next steps that will work on this machine.
#pragma once

#include <filesystem>

#include "cli/verbs.hpp"
#include "render/report.hpp"

namespace cuhang::cli {

// `pid` is that of the process if it is alive on this machine, else zero. `search_path` is the user's PATH.
render::Footer footer_for(const dump::Dump& dump, const dump::Verdict& verdict, const std::filesystem::path& path,
                          pid_t pid, const std::string& search_path, render::Detail detail);

// To stdout.
void print(const dump::Dump& dump, const std::filesystem::path& path, pid_t pid, Display display);

// The CUHANG_* variables of this command itself.
record::Settings own_settings();

// Empty if it is not set.
std::string own_variable(const char* name);

}  // namespace cuhang::cli
