// What a compiler was given.
#pragma once

#include <sys/types.h>

#include "dump/dump.hpp"

namespace cuhang::collect {

std::string hash_text(std::uint64_t hash);

// The options and the input file of a compiler that is a process of its own.
void describe_command(dump::Compilation& compilation, pid_t pid);

// The code that the driver is compiling for that thread, its options, and the state of the driver's cache.
void describe_jit(dump::Compilation& compilation, const dump::Dump& dump, const dump::Thread& thread, pid_t pid);

}  // namespace cuhang::collect
