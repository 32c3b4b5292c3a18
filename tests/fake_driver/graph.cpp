#include "graph.hpp"

#include <algorithm>

#include "context.hpp"
#include "driver.hpp"
#include "kernel.hpp"
#include "locks.hpp"
#include "pool.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

using Step = CUgraphExec_st::Step;

Work one_after_another(const std::vector<Step>& steps) {
  return [copy = steps, next = std::size_t{0}]() mutable {
    while (next < copy.size() && (!copy[next].enabled || copy[next].work())) ++next;
    return next == copy.size();
  };
}

std::vector<Step> steps_of(CUgraph graph) {
  std::vector<Step> steps;
  steps.reserve(graph->nodes.size());
  for (const auto& node : graph->nodes) steps.push_back({node.get(), node->work});
  return steps;
}

Step& step_of(CUgraphExec executable, CUgraphNode node) {
  const auto found = std::ranges::find(executable->steps, node, &Step::node);
  require(found != executable->steps.end(), CUDA_ERROR_INVALID_VALUE);
  return *found;
}

CUgraphNode add_node(CUgraph graph, CUgraphNode_st node) {
  return graph->nodes.emplace_back(std::make_shared<CUgraphNode_st>(std::move(node))).get();
}

Work work_of(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  return kernel_work(kernel.func->kernel.behaviour, kernel.kernelParams, current_context());
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  return serve([&] { *graph = Pool<CUgraph_st>::take({}); });
}

// Nodes run in the order in which they were added, whatever they depend on.
CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/, size_t /*count*/,
                                 const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return serve([&] { *node = add_node(graph, {work_of(*kernel), CU_GRAPH_NODE_TYPE_KERNEL, *kernel}); });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/, size_t /*count*/,
                                  CUgraph child) {
  return serve([&] {
    *node = add_node(graph, {one_after_another(steps_of(child)), CU_GRAPH_NODE_TYPE_GRAPH, {}, *child});
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return serve([&] {
    require(nodes == nullptr || *count != 0, CUDA_ERROR_INVALID_VALUE);
    *count = nodes == nullptr ? graph->nodes.size() : std::min(*count, graph->nodes.size());
    for (std::size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = graph->nodes[i].get();
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return serve([&] { *type = node->type; });
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  return serve([&] { *kernel = node->kernel; });
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return serve([&] {
    load_for_graph(kernel->func, current_context());
    *node = {work_of(*kernel), CU_GRAPH_NODE_TYPE_KERNEL, *kernel};
  });
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return serve([&] { *graph = &node->child; });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return serve([&] {
    for (const auto& node : graph->nodes) {
      if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) grow_stacks_for(node->kernel.func, current_context());
    }
    *executable = Pool<CUgraphExec_st>::take({steps_of(graph)});
  });
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return serve([&] { step_of(executable, node).work = work_of(*kernel); });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child) {
  return serve([&] { step_of(executable, node).work = one_after_another(steps_of(child)); });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  return serve([&] { step_of(executable, node).enabled = enabled != 0; });
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* /*result*/) {
  return serve([&] {
    require(executable->steps.size() == graph->nodes.size(), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (std::size_t i = 0; i < graph->nodes.size(); ++i) executable->steps[i].work = graph->nodes[i]->work;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return serve([&] { submit(stream, one_after_another(executable->steps)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return serve([&] { Pool<CUgraphExec_st>::give_back(executable); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve([&] { Pool<CUgraph_st>::give_back(graph); });
}

}  // extern "C"
}  // namespace cuhang::fake
