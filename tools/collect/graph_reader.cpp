// The members of WorkReader that read graphs.
#include "collect/values.hpp"
#include "collect/work_reader.hpp"
#include "dump/lookup.hpp"

namespace cuhang::collect {

std::optional<dump::Replay> WorkReader::replay(const record::Operation& raw) {
  if (raw.graph_edition == 0) return std::nullopt;
  const auto cells = value_from<record::ReplayCells>(bytes_of(raw.invocation.cells));
  if (raw.graph != 0) published_[{raw.position.stream, raw.position.sequence}] = raw.graph;
  SeenGraph& seen = graphs_[cells.graph];
  seen.replays = std::max(seen.replays, cells.number);
  const bool unfinished = raw.position.sequence > record_.streams[raw.position.stream - 1].finished;
  // An update may lie between two launches, and the older one is the one that is stuck.
  if (raw.graph != 0 && unfinished && (seen.entry == 0 || cells.number < seen.number))
    seen = {raw.graph, cells.number, seen.replays};
  return dump::Replay{cells.graph, cells.number};
}

std::vector<dump::Graph> WorkReader::graphs() {
  std::vector<dump::Graph> all;
  for (const auto& [id, seen] : graphs_) {
    const StoreView::Entry entry = store_.entry(seen.entry);
    if (entry.links.size() != 4) continue;
    const auto facts = value_from<record::Graph>(entry.content);
    dump::Graph& graph = all.emplace_back(dump::Graph{
        id, facts.captured != 0, site(entry.links[2], entry.links[3]), seen.replays, {}, facts.unlisted_nodes});
    for (const StoreView::Entry& item : store_.list(entry.links[0])) {
      const auto node = value_from<record::GraphNode>(item.content);
      const record::Ref name = item.links.empty() ? 0 : item.links[0];
      dump::GraphNode& read =
          graph.nodes.emplace_back(dump::GraphNode{std::min(node.action, dump::Action::value_write), store_.text(name),
                                                   std::nullopt, node.depth, node.updated != 0, node.disabled != 0});
      if (node.action != dump::Action::kernel) continue;
      read.name = kernel(name).name.empty() ? "an unnamed kernel" : kernel(name).name;
      read.launch = {node.geometry.grid, node.geometry.block, node.geometry.shared_bytes};
    }
  }
  return all;
}

}  // namespace cuhang::collect
