// One function for each verb. It returns the exit status, or throws an Error.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "record/layout.hpp"

namespace cuhang::cli {

struct Display {
  bool json = false;
  bool verbose = false;
  std::string html;  // Files to write instead of the report; "-" is stdout.
  std::string trace;
};

// `settings` maps CUHANG_* names to values.
int run(const std::vector<std::string>& command, const std::map<std::string, std::string>& settings);

int show(const std::vector<std::string>& paths, const Display& display);

// `gpu`: also read the warps, through cuda-gdb.
int dump_process(pid_t pid, const std::string& output, bool gpu, const Display& display);

// `cuhang gdb`. The target is a pid, a dump or a core. The words go to the debugger.
int debug(const std::string& target, const std::vector<std::string>& users_words);

// The definition of a debugger's `cuhang` command, and what that command runs.
int print_debugger_script();
int report_to_debugger(bool was_stuck);

// `path` is a dump or a folder of them. `output` may be empty.
int redact_dumps(const std::string& path, const std::string& output, bool show_key);

// `cuhang doctor`. `program` may be empty. `timeout` is for each call of the driver.
int examine(const std::string& program, record::Nanoseconds timeout);

// Started by the shim, with the record on a descriptor.
int collect_for_shim();

}  // namespace cuhang::cli
