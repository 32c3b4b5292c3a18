#pragma once

#include <vector>

#include "queue.hpp"

struct CUgraph_st {
  std::vector<cuhang::fake::Work> nodes;
};

struct CUgraphExec_st {
  std::vector<cuhang::fake::Work> nodes;
};
