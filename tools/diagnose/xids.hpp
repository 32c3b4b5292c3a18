// What the errors in the kernel's log say about a GPU.
#pragma once

#include <string>

#include "dump/dump.hpp"

namespace cuhang::diagnose {

// "Xid 79 (the GPU has fallen off the bus)".
std::string xid_text(int xid);

// A sentence on the first Xid that points away from the program: since the process started, or any if CUDA has not.
std::string recent_xid(const dump::Dump& dump);

}  // namespace cuhang::diagnose
