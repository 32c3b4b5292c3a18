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
};

// `settings` maps CUHANG_* names to values.
int run(const std::vector<std::string>& command, const std::map<std::string, std::string>& settings);

int show(const std::vector<std::string>& paths, Display display);

int dump_process(pid_t pid, const std::string& output, Display display);

// `cuhang doctor`. `program` may be empty. `timeout` is for each call of the driver.
int examine(const std::string& program, record::Nanoseconds timeout);

// Started by the shim, with the record on a descriptor.
int collect_for_shim();

}  // namespace cuhang::cli
