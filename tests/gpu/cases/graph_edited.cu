// A graph built by hand, with a child graph, a loop, and a node that an update turns into a kernel that does not end.
// expect: kernel_stuck cudaGraphLaunch
// shows: replay 2 of graph 1
// shows: child graph, inner, conditional, once, await (updated)
// shows-line: cudaGraphInstantiate
#include "spin.cuh"

__global__ void inner() {}
__global__ void once(cudaGraphConditionalHandle again) { cudaGraphSetConditional(again, 0); }
__global__ void harmless(int* word) { word[1] = 1; }
__global__ void await(int* word) { spin_until(word, 1); }

template <class Kernel>
cudaKernelNodeParams kernel_node(Kernel kernel, void** arguments) {
  return {reinterpret_cast<void*>(kernel), dim3(1), dim3(1), 0, arguments};
}

cudaGraphNode_t add(cudaGraph_t graph, const cudaKernelNodeParams& kernel) {
  cudaGraphNode_t node;
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel);
  return node;
}

int main() {
  int* words = device_words();
  cudaGraph_t graph, child;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaGraphCreate(&child, 0);
  add(child, kernel_node(inner, nullptr));
  cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, child);

  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
  void* handle = &loop.conditional.handle;
  add(loop.conditional.phGraph_out[0], kernel_node(once, &handle));

  void* argument = &words;
  node = add(graph, kernel_node(harmless, &argument));
  const cudaKernelNodeParams endless = kernel_node(await, &argument);
  cudaStream_t stream = own_stream();
  cudaGraphExec_t replay;
  cudaGraphInstantiate(&replay, graph);
  cudaGraphLaunch(replay, stream);
  cudaGraphExecKernelNodeSetParams(replay, node, &endless);
  cudaGraphLaunch(replay, stream);
  return cudaStreamSynchronize(stream);
}
