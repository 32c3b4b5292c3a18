// Lists one operation in its stream, with the marker that will tell when it has finished.
//
// An end marker is an event queued after the operation. A start marker rides on a kernel's launch, costs a tenth of
// that, and proves that everything before the kernel has finished. That says as much only while nothing else can hold
// the kernel back. So within a run of operations on one stream, each is shown to have finished by a marker at the start
// of the next, and whatever interrupts the run first gives its tail an end marker. A tail that nothing follows is
// settled by a sync, or by the prober asking the stream.
#pragma once

#include "recorder/thread.hpp"

namespace cuhang::recorder {

enum class Manner : std::uint8_t {
  instant,   // Takes no time and waits for nothing outside its stream.
  queues,    // The call returns with the work queued.
  launches,  // The same, and the call can carry a start marker.
  may_wait,  // The call may wait for the stream.
  may_load,  // The call may wait for the whole device, and can carry a start marker.
  may_load_plainly,
  completes,  // The call returns when the stream has drained.
};

struct Details {
  record::Position waits_for{};
  std::uint64_t scalar_sizes = 0;
  void* const* parameters = nullptr;
  std::uint32_t graph_edition = 0;
  bool event_raced = false;  // It may wait for another record than `waits_for`.
};

class Submission {
 public:
  // Made just before the real call.
  Submission(Thread& thread, Stream& stream, record::Call& call, Manner manner);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;

  // If not null, the launch must carry it, or else drop it.
  [[nodiscard]] gpu::Handle start_marker() const { return starts_ ? marker_of(*node_) : nullptr; }
  void drop_start_marker() { starts_ = false; }

  // One of these follows the real call.
  record::Position commit(record::Action action, const Details& details = {});
  void abandon();

 private:
  [[nodiscard]] gpu::Handle marker_of(const Node& node) const;
  [[nodiscard]] bool may_wait() const { return manner_ >= Manner::may_wait; }
  void prepare_order();
  void keep_markers_out(bool alone);
  Node* reserve(const Locked& locked);
  void list(const Locked& locked, std::uint64_t sequence, record::Nanoseconds now, const Details& details);
  void mark_end(std::uint64_t sequence);

  Thread& thread_;
  Stream& stream_;
  record::Call& call_;
  Manner manner_;
  Site site_;            // Taken before the call, while the stack is still in the cache.
  bool in_run_ = false;  // What comes next will show that it has finished, so it needs no end marker.
  bool starts_ = false;
  Node* node_ = nullptr;
  std::uint64_t before_ = 0;         // All up to here was queued before the call began.
  std::uint64_t apart_ = 0;          // Markers tell all up to here from this operation.
  std::uint64_t covered_ = 0;        // The same without its own start marker.
  std::uint64_t foreign_ = 0;        // The stream's foreign operations before the call began.
  std::uint64_t legacy_marked_ = 0;  // The markers of the legacy stream's operations up to here are ahead of it.
};

// Gives the stream's last operation an end marker, if it has none and one can be queued.
void close_tail(Thread& thread, Stream& stream);

// The same for a stream that is about to be destroyed. That call waits for every lock that a marker could wait for.
void close_last_tail(Thread& thread, Stream& stream);

// The same for the stream that the context last used, which another thread may own.
void end_run(Thread& thread, Context& context);

}  // namespace cuhang::recorder
