// What each executable graph holds. A server can have more nodes than the record has room for, so they stay on the
// heap, and a graph goes into the store only when a launch of it stands still or faults.
#pragma once

#include "recorder/sites.hpp"
#include "recorder/stream.hpp"
#include "recorder/vector.hpp"

namespace cuhang::recorder {

struct GraphNode {
  gpu::Handle handle;
  Ref name;  // Of a kernel, or else a text.
  record::GraphNode facts;
};

struct GraphNodes {
  Vector<GraphNode> listed;
  std::uint32_t unlisted = 0;
};

struct CapturedExchange {
  record::CapturedExchange facts;
  Site site;
};

// What a capture, or several into one graph, has left.
struct Captured {
  Site site{};
  Vector<CapturedExchange> exchanges;
  std::uint64_t shape = 0;  // A hash of its calls' kinds, kernels and sizes.
  std::size_t nodes = 0;
  std::uint32_t edits_before = 0;  // Of any graph's nodes, when the capture ended.
};

// One state of an executable graph. An update does not reach the launches before it, so it makes a new edition.
struct Edition {
  std::uint32_t number = 0;
  std::uint32_t graph = 0;
  bool captured = false;
  Captured origin;
  GraphNodes nodes;
  Vector<record::CapturedExchange> lanes;  // Each with the number of its exchanges as the count.
  std::uint64_t replays = 0;
  std::uint32_t launched_in = 0;  // The kernels' generation at its last launch.
  std::uint64_t shape = 0;        // That of the capture which its nodes are exactly; else zero.
  record::Position last_launch{};
  std::size_t last_changed = 0;  // Programs update nodes in order, so the next search starts here.
  Ref published = 0;
  std::uint32_t epoch = 0;  // Of the store, when it was published.
};

class Graphs {
 public:
  Graphs(record::Record& record, Store& store, Pool& pool) : record_(record), store_(store), pool_(pool) {}

  // While a capture is open, and when it has ended. `graph` is null if it failed.
  void capture_call(const record::Capture& capture, record::Action action, const record::Invocation& invocation);
  void capture_exchange(const record::Capture& capture, const CapturedExchange& exchange);
  void end_capture(const record::Capture& capture, gpu::Handle graph);

  // The handle now means a copy of `original`, or with none, a graph that was not captured.
  void reset(gpu::Handle graph, gpu::Handle original = nullptr);

  void instantiate(gpu::Handle executable, gpu::Handle graph, GraphNodes nodes, Site site);
  void destroy(gpu::Handle executable);

  // Programs that capture each step anew mostly get the same kernels again, and reading the nodes would cost several
  // times as much as the update. `nodes` is how many the graph has.
  bool has_shape_of(gpu::Handle executable, gpu::Handle graph, std::size_t nodes);
  void note_edit() { record::add(edits_, 1); }

  // The executable graph has taken over the nodes of `graph`, which match its own by place. There are `count` at its
  // top.
  void update(gpu::Handle executable, gpu::Handle graph, const GraphNodes& nodes, std::size_t count);

  // That node, and for a child graph those after it, have become `nodes`.
  void update_node(gpu::Handle executable, gpu::Handle node, std::span<const GraphNode> nodes);
  void enable_node(gpu::Handle executable, gpu::Handle node, bool enabled);

  // Null if unknown. It stays valid while the program may launch that graph.
  Edition* find(gpu::Handle executable) { return by_handle_.find(key_of(executable)); }

  // Puts the graphs near the head of the stream into the store.
  void publish(Stream& stream);

 private:
  void copy_origin(const Locked& locked, gpu::Handle graph, Edition& edition);
  std::uint64_t shape_of(const Locked& locked, gpu::Handle graph, std::size_t nodes);
  Edition* reissue(const Locked& locked, gpu::Handle executable, Edition& edition);
  void overlay(const Locked& locked, gpu::Handle executable, std::size_t first, std::span<const GraphNode> nodes,
               bool all_updated);
  void retire(const Locked& locked, Edition* edition);
  [[nodiscard]] bool is_running(const Edition& edition) const;
  Captured& gathering(const record::Capture& capture) { return gathering_[&capture - record_.captures.data()]; }

  record::Record& record_;
  Store& store_;
  Pool& pool_;
  SpinLock lock_;
  std::uint32_t edits_ = 0;
  std::uint32_t graphs_made_ = 0;
  std::uint32_t editions_made_ = 0;
  std::array<Captured, record::max_captures> gathering_;
  HandleMap<Captured*> captured_;
  HandleMap<Edition*> by_handle_;
  HandleMap<Edition*> by_number_;
  Vector<Edition*> retired_;  // Replaced or destroyed, with a launch that may not have finished.
};

}  // namespace cuhang::recorder
