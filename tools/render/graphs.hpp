// A graph that a report blames: which replay, where it comes from, and what it holds.
#pragma once

#include "dump/dump.hpp"
#include "render/page.hpp"

namespace cuhang::render {

void write_graph(Page& page, const dump::Dump& dump, const dump::Replay& replay);

// A row for each node.
void write_nodes(Page& page, const dump::Graph& graph);

}  // namespace cuhang::render
