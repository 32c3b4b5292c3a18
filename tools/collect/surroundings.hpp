// What /proc says about a process and the machine, without touching the process.
#pragma once

#include <sys/types.h>

#include <string>

#include "dump/dump.hpp"

namespace cuhang::collect {

// `pid` is zero if the process has ended.
void add_surroundings(dump::Dump& dump, pid_t pid);

// The part of that which is about the process alone.
void name_process(dump::Dump& dump, pid_t pid);

// From the environment that the process started with; empty if it had none.
std::string variable_of(pid_t pid, const std::string& name);

// Whether cuhang is in its LD_PRELOAD.
bool is_preloaded(pid_t pid);

}  // namespace cuhang::collect
