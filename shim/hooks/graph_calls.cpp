#include "hooks/graph_calls.hpp"

#include <cstring>

#include "hooks/gpu.hpp"
#include "hooks/handlers.hpp"
#include "recorder/submission.hpp"

namespace cuhang::hooks {
namespace {

using recorder::GraphNode;
using recorder::GraphNodes;

constexpr std::uint8_t deepest_child = 32;

struct NodeKind {
  Action action;
  const char* name;
};

// By the driver's type of node.
constexpr std::array<NodeKind, abi::conditional_node + 2> kinds = {{
    {Action::kernel, ""},
    {Action::copy, "copy"},
    {Action::fill, "memset"},
    {Action::host_function, "host function"},
    {Action::graph, "child graph"},
    {Action::other, "empty node"},
    {Action::event_wait, "event wait"},
    {Action::event_record, "event record"},
    {Action::value_write, "semaphore signal"},
    {Action::value_wait, "semaphore wait"},
    {Action::allocate, "allocation"},
    {Action::free, "free"},
    {Action::value_wait, "memory operations"},
    {Action::graph, "conditional"},
    {Action::other, "node"},
}};

// The driver tells of a conditional node's bodies only when it makes the node, and keeps the array as long as that.
struct Bodies {
  void* const* graphs;
  std::size_t count;
};
constinit recorder::Immortal<recorder::HandleMap<Bodies>> bodies;

// The first version of the parameters ends before `library_kernel`, and always has a function.
GraphNode kernel_node(recorder::Recorder& recorder, const abi::KernelNode& parameters) {
  if (parameters.function == nullptr) recorder.kernels.introduce(parameters.library_kernel, true, nullptr);
  void* kernel = parameters.function != nullptr ? parameters.function : parameters.library_kernel;
  return {nullptr, recorder.kernels.find(kernel).name, {parameters.geometry, Action::kernel}};
}

void list_nodes(recorder::Recorder& recorder, void* graph, std::uint8_t depth, GraphNodes& nodes) {
  const recorder::Vector<void*> handles = nodes_of_graph(graph);
  for (void* handle : handles) {
    if (nodes.listed.size() == record::max_graph_nodes || depth == deepest_child) {
      ++nodes.unlisted;
      continue;
    }
    const unsigned type = type_of_node(handle);
    const NodeKind& kind = kinds[std::min<std::size_t>(type, kinds.size() - 1)];
    GraphNode node = type == abi::kernel_node ? kernel_node(recorder, parameters_of_kernel_node(handle))
                                              : GraphNode{nullptr, recorder.store.intern_text(kind.name)};
    node.handle = handle;
    node.facts.action = kind.action;
    node.facts.depth = depth;
    if (!nodes.listed.push(node)) ++nodes.unlisted;
    if (type == abi::child_graph_node) list_nodes(recorder, graph_of_node(handle), depth + 1, nodes);
    const Bodies inside = type == abi::conditional_node ? bodies.value.find(recorder::key_of(handle)) : Bodies{};
    for (void* body : std::span(inside.graphs, inside.count)) list_nodes(recorder, body, depth + 1, nodes);
  }
}

GraphNodes nodes_of(recorder::Recorder& recorder, void* graph) {
  GraphNodes nodes;
  list_nodes(recorder, graph, 0, nodes);
  return nodes;
}

}  // namespace

int create_graph(Call& call, const Real& real, void* out, void* original) {
  const int result = real();
  if (result == 0) call.recorder().graphs.reset(stored_at(out), original);
  return result;
}

int destroy_graph(Call& call, const Real& real, void* graph) {
  call.recorder().graphs.reset(graph);
  return real();
}

int add_graph_node(Call& call, const Real& real, void* out, void* parameters) {
  const int result = lock_device(call, real);
  const auto* node = static_cast<const abi::NodeParameters*>(parameters);
  if (result == 0 && node->type == abi::conditional_node)
    bodies.value.set(recorder::key_of(stored_at(out)), {node->conditional.bodies, node->conditional.count});
  return result;
}

int instantiate_graph(Call& call, const Real& real, void* out, void* graph) {
  const int result = lock_device(call, real);
  if (result != 0) return result;
  GraphNodes nodes = nodes_of(call.recorder(), graph);
  call.recorder().graphs.instantiate(stored_at(out), graph, std::move(nodes), call.thread().sites.current());
  return result;
}

int destroy_executable_graph(Call& call, const Real& real, void* executable) {
  call.recorder().graphs.destroy(executable);
  return real();
}

int update_graph(Call& call, const Real& real, void* executable, void* graph) {
  const int result = lock_device(call, real);
  if (result != 0) return result;
  recorder::Graphs& graphs = call.recorder().graphs;
  const std::size_t count = count_nodes_of_graph(graph);
  const bool is_known = graphs.has_shape_of(executable, graph, count);
  graphs.update(executable, graph, is_known ? GraphNodes() : nodes_of(call.recorder(), graph), count);
  return result;
}

int note_graph_edit(int result) {
  if (recorder::Recorder* recorder = running_recorder()) recorder->graphs.note_edit();
  return result;
}

// The node's new kernel may have to be loaded.
int edit_graph_node(Call& call, const Real& real) { return note_graph_edit(lock_device(call, real)); }

int update_child_graph(Call& call, const Real& real, void* executable, void* node, void* child) {
  const int result = lock_device(call, real);
  GraphNodes nodes;
  if (result != 0 || !nodes.listed.push({node, call.recorder().store.intern_text(kinds[abi::child_graph_node].name)}))
    return result;
  list_nodes(call.recorder(), child, 1, nodes);
  call.recorder().graphs.update_node(executable, node, nodes.listed);
  return result;
}

int update_kernel_node(Call& call, const Real& real, void* executable, void* node, void* parameters) {
  const int result = lock_device(call, real);
  if (result != 0) return result;
  const GraphNode fresh = kernel_node(call.recorder(), *static_cast<const abi::KernelNode*>(parameters));
  call.recorder().graphs.update_node(executable, node, {&fresh, 1});
  return result;
}

int update_graph_node(Call& call, const Real& real, void* executable, void* node, void* parameters) {
  auto* given = static_cast<abi::NodeParameters*>(parameters);
  if (given != nullptr && given->type == abi::kernel_node)
    return update_kernel_node(call, real, executable, node, &given->kernel);
  if (given != nullptr && given->type == abi::child_graph_node)
    return update_child_graph(call, real, executable, node, given->child_graph);
  return real();
}

int enable_graph_node(Call& call, const Real& real, void* executable, void* node, unsigned enabled) {
  const int result = real();
  if (result == 0) call.recorder().graphs.enable_node(executable, node, enabled != 0);
  return result;
}

int launch_graph(Call& call, const Real& real, void* executable, StreamName name) {
  recorder::Stream* stream = running_stream(call, name);
  recorder::Edition* edition = call.recorder().graphs.find(executable);
  if (stream == nullptr || edition == nullptr) return queue_or_load(call, real, name);
  const std::uint32_t generation = call.recorder().kernels.generation();
  const bool is_first = record::load(edition->launched_in) != generation;
  const auto manner = is_first ? recorder::Manner::may_load_plainly : recorder::Manner::queues;
  recorder::Submission submission(call.thread(), *stream, call.entry(), manner);
  if (const int result = real(); result != 0) {
    submission.abandon();
    return result;
  }
  const record::ReplayCells cells{{}, record::add(edition->replays, 1), edition->graph};
  std::memcpy(&call.entry().invocation.cells[sizeof cells.arguments / 4], &cells.number,
              sizeof cells - sizeof cells.arguments);
  const record::Position position = submission.commit(Action::graph, {.graph_edition = edition->number});
  record::store(edition->last_launch, position);
  record::store(edition->launched_in, generation);
  if (edition->lanes.size() != 0) call.recorder().communicators.replay(edition->lanes, position, call.thread().id);
  return 0;
}

}  // namespace cuhang::hooks
