// What the warps add to a verdict: which kernel it is, and what it is doing.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::diagnose {

// The verdict from the host's evidence, made sharper. It stays as it is if nothing was seen inside the GPU.
dump::Verdict with_warps(const dump::Dump& dump, dump::Verdict verdict);

// Whether the verdict is about a kernel that is running, so that its warps are worth reading.
bool concerns_running_kernel(const dump::Dump& dump, const dump::Verdict& verdict);

// Why an attach of cuda-gdb would wait as the program does, or an empty string.
std::string what_blocks_attach(const dump::Dump& dump);

}  // namespace cuhang::diagnose
