#pragma once

#include "dump/status.hpp"

namespace cuhang::diagnose {

// From a dump that holds only what the record says. `is_slow` is what the process's collector has found, if it has one.
dump::Status status_of(const dump::Dump& dump, bool is_slow);

}  // namespace cuhang::diagnose
