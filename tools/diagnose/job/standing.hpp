// Which of a process's exchanges it has entered, and what holds up the rest.
#pragma once

#include "diagnose/job/digest.hpp"

namespace cuhang::diagnose::job {

// Fills in `seats`, `host_hold` and `waited`. Stacks remain those of the dump.
void take_seats(const dump::Dump& dump, Digest& digest);

}  // namespace cuhang::diagnose::job
