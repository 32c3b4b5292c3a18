#include "recorder/graphs.hpp"

#include "recorder/graph_entries.hpp"

namespace cuhang::recorder {
namespace {

void count_lanes(Edition& edition) {
  edition.lanes.resize(0);
  for (const CapturedExchange& exchange : edition.origin.exchanges) {
    record::CapturedExchange first = exchange.facts;
    first.terms.count = 1;
    auto* lane = std::ranges::find_if(edition.lanes, [&](const record::CapturedExchange& known) {
      return known.communicator == first.communicator && record::share_lane(known.terms, first.terms);
    });
    lane == edition.lanes.end() ? void(edition.lanes.push(first)) : void(++lane->terms.count);
  }
}

// The number of nodes if there is none.
std::size_t index_of(Edition& edition, gpu::Handle node) {
  const Vector<GraphNode>& nodes = edition.nodes.listed;
  for (std::size_t steps = 0; steps < nodes.size(); ++steps) {
    if (nodes[edition.last_changed].handle == node) return edition.last_changed;
    edition.last_changed = (edition.last_changed + 1) % nodes.size();
  }
  return nodes.size();
}

bool looks_the_same(const GraphNode& one, const GraphNode& other) {
  return one.name == other.name && one.facts.geometry == other.facts.geometry;
}

}  // namespace

// A child graph's call does not show what is in it, so that node is left out of the count, which then cannot agree.
void Graphs::capture_call(const record::Capture& capture, record::Action action, const record::Invocation& invocation) {
  using enum record::Action;
  if (action == event_record || action == event_wait || action == graph) return;
  const auto geometry =
      std::as_bytes(std::span(invocation.cells)).first(action == kernel ? sizeof(record::Geometry) : 0);
  const Locked locked(lock_);
  Captured& captured = gathering(capture);
  captured.shape = hash_into(scramble(captured.shape + invocation.type) + invocation.kernel, geometry) | 1;
  ++captured.nodes;
}

std::uint64_t Graphs::shape_of(const Locked& /*locked*/, gpu::Handle graph, std::size_t nodes) {
  const Captured* source = captured_.find(key_of(graph));
  return source != nullptr && source->nodes == nodes && source->edits_before == record::load(edits_) ? source->shape
                                                                                                     : 0;
}

bool Graphs::has_shape_of(gpu::Handle executable, gpu::Handle graph, std::size_t nodes) {
  const Locked locked(lock_);
  const Edition* edition = find(executable);
  return edition != nullptr && edition->shape != 0 && edition->shape == shape_of(locked, graph, nodes);
}

void Graphs::capture_exchange(const record::Capture& capture, const CapturedExchange& exchange) {
  const Locked locked(lock_);
  if (gathering(capture).exchanges.push(exchange)) pin(store_, exchange.site, 1);
}

void Graphs::end_capture(const record::Capture& capture, gpu::Handle graph) {
  const Locked locked(lock_);
  const Captured ended = std::exchange(gathering(capture), {});
  Captured* known = captured_.find(key_of(graph));
  if (known == nullptr && graph != nullptr && (known = make<Captured>()) != nullptr) {
    known->site = {capture.site, capture.python_site};
    known->shape = ended.shape;
    known->nodes = ended.nodes;
    known->edits_before = record::load(edits_);
    pin(store_, known->site, 1);
    captured_.set(key_of(graph), known);
  }
  if (known == nullptr || !known->exchanges.append(ended.exchanges)) pin(store_, ended, -1);
}

void Graphs::reset(gpu::Handle graph, gpu::Handle original) {
  const Locked locked(lock_);
  if (const auto former = captured_.take(key_of(graph))) {
    pin(store_, **former, -1);
    dispose(*former);
  }
  const Captured* source = captured_.find(key_of(original));
  Captured* copy = source == nullptr ? nullptr : make<Captured>();
  if (copy == nullptr) return;
  copy->site = source->site;
  copy->exchanges.append(source->exchanges);
  pin(store_, *copy, 1);
  captured_.set(key_of(graph), copy);
}

void Graphs::copy_origin(const Locked& /*locked*/, gpu::Handle graph, Edition& edition) {
  const Captured* source = captured_.find(key_of(graph));
  if (source == nullptr) return;
  pin(store_, edition.origin, -1);
  edition.captured = true;
  edition.origin.site = source->site;
  edition.origin.exchanges.resize(0);
  edition.origin.exchanges.append(source->exchanges);
  pin(store_, edition.origin, 1);
  count_lanes(edition);
}

void Graphs::instantiate(gpu::Handle executable, gpu::Handle graph, GraphNodes nodes, Site site) {
  destroy(executable);  // The end of a context takes its graphs along unseen.
  auto* edition = make<Edition>();
  if (edition == nullptr) return;
  edition->origin.site = site;
  edition->nodes = std::move(nodes);
  pin(store_, site, 1);
  pin(store_, edition->nodes, 1);
  const Locked locked(lock_);
  edition->graph = ++graphs_made_;
  edition->number = record::add(editions_made_, 1);
  copy_origin(locked, graph, *edition);
  edition->shape = shape_of(locked, graph, edition->nodes.listed.size() + edition->nodes.unlisted);
  by_number_.set(edition->number, edition);
  by_handle_.set(key_of(executable), edition);
}

void Graphs::destroy(gpu::Handle executable) {
  const Locked locked(lock_);
  if (const auto edition = by_handle_.take(key_of(executable))) retire(locked, *edition);
}

// CUDA runs the launches of one graph in order, so the last one speaks for all.
bool Graphs::is_running(const Edition& edition) const {
  const record::Position last = record::load(edition.last_launch);
  return last.stream != 0 && record::load(record_.streams[last.stream - 1].finished) < last.sequence;
}

void Graphs::retire(const Locked& /*locked*/, Edition* edition) {
  retired_.push(edition);
  retired_.erase_if([&](Edition* old) {
    if (is_running(*old)) return false;
    by_number_.take(old->number);
    pin(store_, old->origin, -1);
    pin(store_, old->nodes, -1);
    dispose(old);
    return true;
  });
}

// The edition that may be changed.
Edition* Graphs::reissue(const Locked& locked, gpu::Handle executable, Edition& edition) {
  Edition* next = is_running(edition) ? make<Edition>() : nullptr;
  if (next == nullptr) {
    edition.epoch = 0;
    return &edition;
  }
  next->number = record::add(editions_made_, 1);
  next->graph = edition.graph;
  next->captured = edition.captured;
  next->origin.site = edition.origin.site;
  next->origin.exchanges.append(edition.origin.exchanges);
  next->nodes.listed.append(edition.nodes.listed);
  next->nodes.unlisted = edition.nodes.unlisted;
  next->lanes.append(edition.lanes);
  next->replays = edition.replays;
  next->shape = edition.shape;
  pin(store_, next->origin, 1);
  pin(store_, next->nodes, 1);
  by_number_.set(next->number, next);
  by_handle_.set(key_of(executable), next);
  retire(locked, &edition);
  return next;
}

// Most updates change only arguments, which are not kept, and so cost no new edition.
void Graphs::overlay(const Locked& locked, gpu::Handle executable, std::size_t first, std::span<const GraphNode> nodes,
                     bool all_updated) {
  const auto from_first = [&](const Edition& edition) {
    const std::span<GraphNode> all = edition.nodes.listed;
    const auto rest = all.subspan(std::min(first, all.size()));
    return rest.first(std::min(rest.size(), nodes.size()));
  };
  const auto needs_no_change = [&](const GraphNode& old, const GraphNode& fresh) {
    return looks_the_same(old, fresh) && (old.facts.updated || !all_updated);
  };
  Edition* edition = find(executable);
  const auto known = from_first(*edition);
  if (std::equal(known.begin(), known.end(), nodes.begin(), needs_no_change)) return;
  edition = reissue(locked, executable, *edition);
  for (const GraphNode* fresh = nodes.data(); GraphNode & old : from_first(*edition)) {
    if (!needs_no_change(old, *fresh)) {
      const bool is_same = looks_the_same(old, *fresh);
      store_.pin(fresh->name, 1);
      store_.pin(std::exchange(old.name, fresh->name), -1);
      if (!is_same) edition->shape = 0;
      old.facts.geometry = fresh->facts.geometry;
      old.facts.updated = true;
    }
    ++fresh;
  }
}

void Graphs::update(gpu::Handle executable, gpu::Handle graph, const GraphNodes& nodes, std::size_t count) {
  const Locked locked(lock_);
  if (find(executable) == nullptr) return;
  overlay(locked, executable, 0, nodes.listed, false);
  find(executable)->shape = shape_of(locked, graph, count);
  const Captured* source = captured_.find(key_of(graph));
  const Captured& origin = find(executable)->origin;
  if (source != nullptr && (source->site != origin.site || source->exchanges.size() + origin.exchanges.size() != 0))
    copy_origin(locked, graph, *reissue(locked, executable, *find(executable)));
}

void Graphs::update_node(gpu::Handle executable, gpu::Handle node, std::span<const GraphNode> nodes) {
  const Locked locked(lock_);
  if (Edition* edition = find(executable)) overlay(locked, executable, index_of(*edition, node), nodes, true);
}

void Graphs::enable_node(gpu::Handle executable, gpu::Handle node, bool enabled) {
  const Locked locked(lock_);
  Edition* edition = find(executable);
  if (edition == nullptr) return;
  const std::size_t index = index_of(*edition, node);
  if (index == edition->nodes.listed.size() || edition->nodes.listed[index].facts.disabled != enabled) return;
  const Vector<GraphNode>& nodes = reissue(locked, executable, *edition)->nodes.listed;
  if (index < nodes.size()) nodes[index].facts.disabled = !enabled;
}

void Graphs::publish(Stream& stream) {
  struct Launch {
    const Node* node;
    std::uint32_t uses;
    std::uint32_t edition;
  };
  constexpr std::size_t most_operations = 64;
  std::array<Launch, 4> launches{};
  std::size_t count = 0;
  if (record::load(editions_made_) != 0) {
    const Locked locked(stream.lock);
    const std::uint64_t finished = stream.finished();
    for (const Node* node = stream.oldest;
         node != nullptr && node->sequence <= finished + most_operations && count < launches.size();
         node = node->newer) {
      const record::Operation& operation = pool_.operation_of(*node);
      if (node->sequence > finished && operation.position.stream != 0 && operation.graph_edition != 0)
        launches[count++] = {node, node->uses, operation.graph_edition};
    }
  }
  for (const Launch& launch : std::span(launches).first(count)) {
    const Locked locked(lock_);
    Edition* edition = by_number_.find(launch.edition);
    const Ref graph = edition == nullptr ? 0 : intern(store_, *edition);
    const Locked stream_locked(stream.lock);
    if (graph != 0 && record::load(launch.node->uses) == launch.uses)
      record::store(pool_.operation_of(*launch.node).graph, graph);
  }
}

}  // namespace cuhang::recorder
