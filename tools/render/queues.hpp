// A stream's operations: finished, stuck and queued.
#pragma once

#include "dump/verdict.hpp"
#include "render/page.hpp"

namespace cuhang::render {

// Short enough for a list.
std::string kernel_label(const std::string& kernel);

// "stream 3", "stream 1 (legacy)", or with the name that the program gave it.
std::string stream_title(const dump::Stream& stream);

// A row for each state, with repeats counted.
void write_queue(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, const dump::Stream& stream);

// A row for each operation, with its arguments and where it was queued.
void write_operations(Page& page, const dump::Dump& dump, const dump::Stream& stream);

// "grid 600x1x1  block 1024x1x1", or the arguments of what is not a kernel.
std::string shape_text(const dump::Operation& operation);

}  // namespace cuhang::render
