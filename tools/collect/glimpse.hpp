// Samples compiling threads, to learn where their stacks stay.
#pragma once

#include <span>

#include "collect/survey.hpp"

namespace cuhang::collect {

struct Worker {
  pid_t pid;  // In our /proc.
  dump::Compilation* compilation;
};

// Adds one glimpse to each compilation whose thread is still there.
void take_glimpses(std::span<const Worker> workers, double at, const Naming& naming);

}  // namespace cuhang::collect
