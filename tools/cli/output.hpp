// Puts a dump before the user, with the next steps that will work on this machine.
#pragma once

#include <filesystem>

#include "cli/verbs.hpp"
#include "render/report.hpp"

namespace cuhang::cli {

// `pid` is that of the process if it is alive on this machine, else zero. `search_path` is the user's PATH.
render::Footer footer_for(const dump::Dump& dump, const dump::Verdict& verdict, const std::filesystem::path& path,
                          pid_t pid, const std::string& search_path, render::Detail detail);

// For a job, whose dumps are in that folder. `example` is one of them.
render::Footer footer_for_job(const dump::Dump& example, const std::filesystem::path& folder,
                              const std::string& search_path, render::Detail detail);

// Below the working folder the short form is easier to read, and to type.
std::string shown_path(const std::filesystem::path& path);

// The brief report on stderr, of a process that there is no point in attaching to.
void announce_report(const dump::Dump& dump, const dump::Verdict& verdict, const std::filesystem::path& path,
                     const std::string& search_path);

// To stdout. Returns false if nobody reads it any more.
bool print(const std::string& text);
bool print_page(const std::string& text);  // With colour on a terminal.
void print(const dump::Dump& dump, const std::filesystem::path& path, pid_t pid, const Display& display);

}  // namespace cuhang::cli
