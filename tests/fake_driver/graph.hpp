#pragma once

#include <cuda.h>

#include <memory>
#include <vector>

#include "queue.hpp"

struct CUgraph_st {
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
};

// Work that is not a kernel is all called a copy.
struct CUgraphNode_st {
  cuhang::fake::Work work;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_MEMCPY;
  CUDA_KERNEL_NODE_PARAMS kernel{};
  CUgraph_st child;
};

struct CUgraphExec_st {
  struct Step {
    CUgraphNode node;  // In the graph that it was instantiated from.
    cuhang::fake::Work work;
    bool enabled = true;
  };

  std::vector<Step> steps;
};
