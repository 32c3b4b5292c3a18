// What only the program's own files can tell: the names behind addresses, and what its GPU code was compiled for.
#pragma once

#include <sys/types.h>

#include "collect/native/symbolizer.hpp"
#include "dump/dump.hpp"

namespace cuhang::collect {

// Once the dump has its stacks. `pid` is zero if the process has ended.
void add_program_facts(dump::Dump& dump, pid_t pid, native::Symbolizer& symbolizer);

// Those of the innermost module of the stack that holds any GPU code.
std::vector<std::string> architectures_on(const dump::Code& code, const dump::Stack& stack, pid_t pid);

// "sm_75" for machine code and "compute_75" for PTX, from the fat binaries in a section.
std::vector<std::string> architectures_in(std::string_view section);

}  // namespace cuhang::collect
