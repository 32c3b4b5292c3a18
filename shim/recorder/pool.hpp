// The one pool of operations that all streams share.
#pragma once

#include <array>
#include <atomic>

#include "record/layout.hpp"
#include "recorder/spin_lock.hpp"

namespace cuhang::recorder {

enum class Mark : std::uint8_t {
  none,
  instant,  // Needs no marker: it is over as soon as its predecessor is.
  pending,  // Its end marker is being queued.
  start,
  end,
};

// The private side of the record's operation with the same index, which also picks the context's marker.
// A node that only carries an end marker for an earlier operation leaves its side in the record empty.
struct Node {
  Node* newer;
  Node* older;
  std::uint64_t sequence;
  std::uint32_t uses;    // Tells the prober that the node was reused while it asked.
  std::uint16_t behind;  // When the marker passes, all up to `sequence - behind` has finished.
  Mark mark;

  [[nodiscard]] bool has_marker() const { return mark == Mark::start || mark == Mark::end; }
};

class Pool {
 public:
  explicit Pool(record::Record& record) : record_(record) {}

  [[nodiscard]] std::size_t index_of(const Node& node) const { return &node - nodes_.data(); }
  record::Operation& operation_of(const Node& node) { return record_.operations[index_of(node)]; }

  // What is left then is for streams that hold little.
  [[nodiscard]] bool low() const { return taken_.load(std::memory_order_relaxed) > nodes_.size() * 3 / 4; }

  [[gnu::noinline]] Node* take() {
    const Locked locked(lock_);
    Node* node = free_ != nullptr ? free_ : fresh_ < nodes_.size() ? &nodes_[fresh_++] : nullptr;
    if (node == nullptr) return nullptr;
    if (node == free_) free_ = node->newer;
    taken_.store(taken_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    return node;
  }

  [[gnu::noinline]] void give(Node& node) {
    unlist(node);
    const Locked locked(lock_);
    node.newer = free_;
    free_ = &node;
    taken_.store(taken_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
  }

  void unlist(const Node& node) {
    record::Operation& operation = operation_of(node);
    const record::Rewrite rewrite(operation.version);
    record::put(operation.position, {});
  }

 private:
  record::Record& record_;
  alignas(64) SpinLock lock_;
  std::atomic<std::size_t> taken_{0};
  std::size_t fresh_ = 0;
  Node* free_ = nullptr;
  alignas(64) std::array<Node, record::max_operations> nodes_{};
};

}  // namespace cuhang::recorder
