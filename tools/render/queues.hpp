// A stream's operations: finished, stuck and queued.
#pragma once

#include "dump/verdict.hpp"
#include "render/page.hpp"

namespace cuhang::render {

// Short enough for a list.
std::string kernel_label(const std::string& kernel);

// A kernel, a graph, or the call that the user wrote.
std::string operation_label(const dump::Dump& dump, const dump::Operation& operation);

// "stream 3", "stream 1 (legacy)", or with the name that the program gave it.
std::string stream_title(const dump::Stream& stream);

// Those with unfinished work: the culprit's first, then those that have stood still longest.
std::vector<const dump::Stream*> busy_streams(const dump::Dump& dump, const dump::Verdict& verdict);

// Operations in a row that are in one state, with repeats counted.
struct Stretch {
  std::string state;  // finished, STUCK, ONE OF, queued...
  std::string text;
};

std::vector<Stretch> stretches_of(const dump::Dump& dump, const dump::Verdict& verdict, const dump::Stream& stream);

// A row for each stretch.
void write_queue(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, const dump::Stream& stream);

// A row for each operation, with its arguments and where it was queued.
void write_operations(Page& page, const dump::Dump& dump, const dump::Stream& stream);

// "grid 600x1x1  block 1024x1x1", or the arguments of what is not a kernel.
std::string shape_text(const dump::Operation& operation);

}  // namespace cuhang::render
