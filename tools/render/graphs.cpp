#include "render/graphs.hpp"

#include <fmt/format.h>

#include <map>

#include "dump/lookup.hpp"
#include "dump/quantities.hpp"
#include "render/queues.hpp"
#include "render/stacks.hpp"

namespace cuhang::render {
namespace {

constexpr std::size_t most_names = 12;

std::string state_of(const dump::GraphNode& node) {
  return node.disabled ? " (disabled)" : node.updated ? " (updated)" : "";
}

// A model repeats its layers, so each name stands once, where it first appears.
std::string contents_of(const dump::Graph& graph) {
  std::vector<std::string> labels;
  std::map<std::string, std::uint64_t> counts;
  for (const dump::GraphNode& node : graph.nodes) {
    std::string label = (node.launch ? kernel_label(node.name) : node.name) + state_of(node);
    if (counts[label]++ == 0) labels.push_back(std::move(label));
  }
  const std::size_t more = labels.size() - std::min(labels.size(), most_names);
  labels.resize(labels.size() - more);
  for (std::string& label : labels) {
    if (const std::uint64_t count = counts[label]; count > 1) label += " x" + dump::count_text(count);
  }
  if (more != 0) labels.push_back(fmt::format("and {} other kinds", dump::count_text(more)));
  if (graph.unlisted_nodes != 0) labels.push_back(dump::count_text(graph.unlisted_nodes) + " not listed");
  return fmt::format("{}", fmt::join(labels, ", "));
}

}  // namespace

void write_graph(Page& page, const dump::Dump& dump, const dump::Replay& replay) {
  const dump::Graph* graph = dump::find_graph(dump, replay.graph);
  const std::string which = fmt::format("replay {} of graph {}", dump::count_text(replay.number), replay.graph);
  if (graph == nullptr) return page.prose("  graph     ", which);
  page.prose("  graph     ", fmt::format("{}, which was {}", which, graph->captured ? "captured" : "instantiated"));
  write_place(page, dump.code, graph->stack, indent);
  const std::uint64_t nodes = graph->nodes.size() + graph->unlisted_nodes;
  page.prose(indent, fmt::format("{}: {}", dump::counted(nodes, "node"), contents_of(*graph)));
}

void write_nodes(Page& page, const dump::Graph& graph) {
  page.line(fmt::format("  graph {}", graph.id));
  for (std::size_t number = 0; const dump::GraphNode& node : graph.nodes) {
    page.in_full(fmt::format("    {:<5} {:{}}{}{}  {}", ++number, "", 2 * std::min(node.depth, 16U), node.name,
                             state_of(node), shape_text({.launch = node.launch})));
  }
}

}  // namespace cuhang::render
