// How frames, calls and times are worded.
#pragma once

#include <string>

#include "dump/dump.hpp"

namespace cuhang::render {

// "model.py:88 in Attention.backward"; with no source line, the symbol and its module, or the module and the offset.
std::string frame_text(const dump::Code& code, const dump::Frame& frame, bool verbose);

// "name=value, ...".
std::string arguments_text(const std::vector<dump::Argument>& arguments);

// "cudaMalloc(devPtr=0x7ffd1c, size=4096)", with the kernel of a launch first.
std::string call_text(const dump::Call& call, bool verbose);

std::string ago_text(const dump::Dump& dump, double time);

}  // namespace cuhang::render
