// A stream as the recorder sees it: a list of nodes, oldest first, and the counters in the record.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "record/layout.hpp"
#include "recorder/gpu.hpp"
#include "recorder/pool.hpp"

namespace cuhang::recorder {

using record::StreamKind;

struct Stream;

struct Context {
  gpu::Handle handle = nullptr;  // Null in a free slot.
  std::uint16_t id = 0;
  int device = 0;
  bool standalone = false;  // Survives a reset of its device.
  std::atomic<bool> start_markers{false};
  std::atomic<Stream*> legacy{nullptr};
  gpu::Handle* markers = nullptr;  // One for each node of the pool.

  // Each sync of the whole context takes a number. What was queued under a number below `drained` has finished.
  std::atomic<std::uint64_t> syncs{0};
  std::atomic<std::uint64_t> drained{0};
  std::atomic<record::Nanoseconds> drained_at{0};

  alignas(64) std::atomic<Stream*> last_used{nullptr};

  // Of the streams that follow the legacy one: the thread that uses them, and while it is alone, what it has queued.
  static constexpr std::int32_t several_threads = -1;
  alignas(64) std::atomic<std::int32_t> follower_thread{0};
  std::atomic<std::uint64_t> follower_operations{0};

  void note_follower(std::int32_t thread) {
    std::int32_t known = follower_thread.load(std::memory_order_relaxed);
    if (known == thread || known == several_threads) return;
    if (known != 0 || !follower_thread.compare_exchange_strong(known, thread)) follower_thread = several_threads;
  }

  void count_follower_operation() {
    if (follower_thread.load(std::memory_order_relaxed) == several_threads) return;
    follower_operations.store(follower_operations.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
};

struct alignas(64) Stream {
  // Fixed while the stream lives.
  record::Stream* shared = nullptr;
  Context* context = nullptr;  // Null in a free slot.
  gpu::Handle handle = nullptr;
  std::uint16_t slot = 0;
  std::uint8_t device = 0;
  StreamKind kind = StreamKind::legacy;

  SpinLock lock;
  bool destroyed = false;
  bool captures = false;         // A capture began on it and has not ended.
  std::uint16_t submitting = 0;  // Threads between the start of a call and its marker.
  std::uint16_t waiters = 0;     // Those of them whose call may wait, holding the driver's lock of this stream.
  bool closing = false;          // A thread that works on another stream is marking this one's tail.
  std::uint32_t nodes = 0;
  record::Capture* capture = nullptr;  // That capture, if the record had room for it.
  Node* oldest = nullptr;
  Node* newest = nullptr;
  std::uint64_t begun = 0;         // What `queued` will be once the calls in flight have succeeded.
  std::uint64_t covered = 0;       // Markers can prove all up to here finished.
  std::uint64_t last_work = 0;     // The newest operation that is not an event record or wait.
  std::uint64_t foreign_seen = 0;  // The most foreign_operations() that a listed operation began after.

  record::Position awaited{};    // The last event record that it was made to wait for.
  std::uint64_t syncs_seen = 0;  // The context's syncs when its last operation had been queued.

  // A marker that the stream's own users ask about now and then, so that a short list of nodes serves them.
  struct Milestone {
    const Node* node;
    std::uint32_t uses;
    std::uint64_t next_look;
  } milestone{};

  [[nodiscard]] std::uint64_t queued() const { return record::load(shared->queued); }
  [[nodiscard]] std::uint64_t finished() const { return record::load(shared->finished); }
  [[nodiscard]] record::Position position(std::uint64_t sequence) const { return {sequence, slot + 1U}; }

  // No marker will tell when the operations after this one finish.
  [[nodiscard]] std::uint64_t marked() const { return std::max(record::load(covered), finished()); }
  [[nodiscard]] bool has_open_tail() const { return marked() < queued(); }

  // The legacy stream, if this one follows it and it has been used.
  [[nodiscard]] Stream* leader() const {
    return record::follows_legacy(kind) ? context->legacy.load(std::memory_order_acquire) : nullptr;
  }

  // A driver's queue holds about 1,020 operations before the next call blocks.
  [[nodiscard]] bool may_be_full() const { return queued() - finished() > 960; }

  // Grows when work is queued that this stream's next operation implicitly waits for.
  [[nodiscard]] std::uint64_t foreign_operations() const {
    if (kind == StreamKind::legacy) return context->follower_operations.load(std::memory_order_relaxed);
    const Stream* legacy = leader();
    return legacy == nullptr ? 0 : legacy->queued();
  }

  // Whether an operation of that thread's may wait for foreign work that no listed one waits for.
  [[nodiscard]] bool may_wait_anew(std::int32_t thread) const {
    const std::uint64_t seen = record::load(foreign_seen);
    if (const Stream* legacy = leader()) return record::load(legacy->begun) != seen;
    if (kind != StreamKind::legacy) return false;
    const std::int32_t follower = context->follower_thread;
    return (follower != 0 && follower != thread) || foreign_operations() != seen;
  }

  // The markers up to here are all in the driver's queue. One that is on its way may be for an operation that another
  // marker already covers.
  [[nodiscard]] std::uint64_t marked_in_order(std::uint64_t at_most) const {
    const bool is_busy = record::load(submitting) != 0;
    return std::min(marked(), at_most - (is_busy && at_most != 0 ? 1 : 0));
  }

  // Of the legacy stream: notes that all it has begun by now may hold up a follower's operation, or its marker.
  void may_be_ahead_of(record::Operation& operation) const {
    const std::uint64_t reach = record::load(begun);
    const std::uint64_t racing = reach - std::min<std::uint64_t>(reach, operation.legacy_sequence);
    record::put(operation.legacy_racing, std::min<std::uint64_t>(racing, UINT8_MAX));
  }

  // Something has been queued that is not listed. A later marker waits for it, and so does a query of the stream.
  void note_racing_in_tail(const Locked& /*locked*/, Pool& pool) const {
    const Stream* legacy = leader();
    if (legacy == nullptr || legacy->finished() >= record::load(legacy->begun)) return;
    for (const Node* node = newest; node != nullptr && node->sequence > marked(); node = node->older)
      legacy->may_be_ahead_of(pool.operation_of(*node));
  }

  // Its call has failed, or has been left without returning.
  void withdraw(const Locked& /*locked*/, bool waits) {
    if (waits) record::store(waiters, waiters - 1);
    record::store(submitting, submitting - 1);
    record::store(begun, begun - 1);
  }

  void append(const Locked& /*locked*/, Node& node) {
    node.newer = nullptr;
    node.older = newest;
    (newest != nullptr ? newest->newer : oldest) = &node;
    newest = &node;
    ++nodes;
  }

  Node& unlink(const Locked& /*locked*/, Node& node) {
    (node.older != nullptr ? node.older->newer : oldest) = node.newer;
    (node.newer != nullptr ? node.newer->older : newest) = node.older;
    record::store(node.uses, node.uses + 1);
    --nodes;
    return node;
  }

  // Unlinks the oldest node, if it and `history` operations after it have finished.
  Node* retire(const Locked& locked, std::uint64_t history) {
    const bool done = oldest != nullptr && oldest->mark != Mark::pending && oldest->sequence + history <= finished();
    return done ? &unlink(locked, *oldest) : nullptr;
  }

  void advance(const Locked& /*locked*/, std::uint64_t through, record::Nanoseconds now) const {
    if (through <= finished()) return;
    if (finished() < last_work) record::store(shared->worked_at, now);
    record::store(shared->advanced_at, now);
    record::store(shared->head_at, now);
    record::store(shared->finished, through);
  }

  // A sync of the whole context does not visit its streams, since there may be a thousand.
  [[nodiscard]] bool missed_a_drain() const {
    return record::load(syncs_seen) < context->drained.load(std::memory_order_acquire) && finished() < queued();
  }

  void learn_of_drain(const Locked& locked) const {
    if (missed_a_drain()) advance(locked, queued(), context->drained_at.load(std::memory_order_relaxed));
  }
};

}  // namespace cuhang::recorder
