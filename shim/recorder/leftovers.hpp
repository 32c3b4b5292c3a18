// The records of processes that have ended: which stay in shared memory, and for how long.
#pragma once

#include "record/layout.hpp"

namespace cuhang::recorder {

// When a process starts.
void sweep_leftovers();

// When it exits. A rank that exits early is what the others may come to wait for, so its record stays for as long as
// one of them lives on this host. Returns whether it is to stay. The last to exit removes those of the rest.
bool leave_record_to_peers(const record::Record& own);

}  // namespace cuhang::recorder
