#include "graph.hpp"

#include "driver.hpp"
#include "pool.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

Work one_after_another(const std::vector<Work>& nodes) {
  return [copy = nodes, next = std::size_t{0}]() mutable {
    while (next < copy.size() && copy[next]()) ++next;
    return next == copy.size();
  };
}

}  // namespace

extern "C" {

// Only counts: a node has no handle here.
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return serve([&] {
    require(nodes == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    *count = graph->nodes.size();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return serve([&] { *executable = Pool<CUgraphExec_st>::take({graph->nodes}); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return serve([&] { submit(stream, one_after_another(executable->nodes)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return serve([&] { Pool<CUgraphExec_st>::give_back(executable); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve([&] { Pool<CUgraph_st>::give_back(graph); });
}

}  // extern "C"
}  // namespace cuhang::fake
