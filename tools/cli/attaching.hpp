// Finds cuda-gdb, and reads a live process's warps with it where that can work.
#pragma once

#include <sys/types.h>

#include <optional>

#include "record/layout.hpp"
#include "render/report.hpp"

namespace cuhang::cli {

// By the variables of the process `settings_of`. Empty if there is none.
std::string find_program(const std::string& name, pid_t settings_of);

// Why cuda-gdb is not to be attached to the dump's process, or an empty string.
std::string why_not_attach(const dump::Dump& dump, pid_t pid);

// Adds the warps to the dump, or else a gap. `record` is null if the process has none.
void add_warps_by_attach(dump::Dump& dump, pid_t pid, record::Record* record, pid_t settings_of);

void note_unread_warps(dump::Dump& dump, const std::string& why);
bool is_about_warps(const std::string& gap);

// The best way on into the GPU. `tool` is how to call cuhang, and `pid` is zero if the process has ended.
std::optional<render::NextStep> step_inside(const dump::Dump& dump, const dump::Verdict& verdict,
                                            const std::string& tool, const std::string& dump_path, pid_t pid);

// Whether a debugger holds one of its threads stopped, as at a breakpoint. In non-stop mode the others run on.
bool is_held_by_debugger(pid_t pid);

}  // namespace cuhang::cli
