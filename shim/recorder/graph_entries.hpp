// Keeps what a graph refers to in the store, and writes the graph there.
#pragma once

#include "recorder/graphs.hpp"

namespace cuhang::recorder {

// `change` is 1 or -1.
void pin(Store& store, Site site, int change);
void pin(Store& store, const Captured& captured, int change);
void pin(Store& store, const GraphNodes& nodes, int change);

// Zero if there is no room.
Ref intern(Store& store, Edition& edition);

}  // namespace cuhang::recorder
