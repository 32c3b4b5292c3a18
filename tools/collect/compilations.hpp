// Finds the compilers at work in a process and its children.
#pragma once

#include "collect/reading.hpp"
#include "collect/survey.hpp"

namespace cuhang::collect {

// Those that the record knows: the process itself, and the calls in flight. The dump has its threads already.
void read_compilations(const record::Record& record, dump::Dump& dump);

// nvcc only runs other programs. Its clock is that of its present step, and a step of CUDA's speaks for itself.
// So does the program of nvcc --run.
void leave_to_steps(dump::Dump& dump, pid_t pid);

// Adds those that the dump's stacks and children show, and takes a glimpse of each.
void add_compilations(dump::Dump& dump, pid_t pid, const Naming& naming);

}  // namespace cuhang::collect
