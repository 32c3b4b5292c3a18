// What the recorder keeps for one of the program's threads, and the notes that it takes of that thread's calls.
#pragma once

#include <cstring>

#include "recorder/recorder.hpp"
#include "recorder/sites.hpp"

namespace cuhang::recorder {

class Thread {
 public:
  explicit Thread(Recorder& owner);
  ~Thread();
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  // A call made inside another is noted only if it is of a deeper layer, as a driver call inside a runtime call is.
  [[nodiscard]] bool is_within(unsigned layer) const { return layer_ >= layer; }

  // Whether a call from that frame may be noted. One that lies no deeper than the call in flight shows that the
  // program has left the latter with longjmp.
  [[gnu::always_inline]] bool admits(unsigned layer, const void* frame) {
    if (layer_ != 0 && frame >= frame_) [[unlikely]]
      abandon_call();
    if (layer_ == 0) frame_ = frame;
    return layer_ < layer;
  }

  template <class... Arguments>
  [[gnu::always_inline]] record::Call& begin_call(unsigned layer, std::uint16_t type, const Arguments&... arguments) {
    record::Call& outer = slot_->calls[slot_->next_call];
    record::Call& call = layer_ == 0 ? outer : slot_->inner;
    const record::Rewrite rewrite(call.version);
    call.result = 0;
    record::put(call.invocation.began_at, record::roughly_now());
    record::put(call.invocation.kernel, 0);
    call.invocation.outer = layer_ == 0 ? std::uint16_t{0} : outer.invocation.type;
    call.invocation.cells = {};
    [[maybe_unused]] auto* cell = reinterpret_cast<std::byte*>(call.invocation.cells.data());
    ((std::memcpy(cell, &arguments, sizeof arguments), cell += sizeof arguments), ...);
    static_assert((sizeof(Arguments) + ... + 0) <= sizeof call.invocation.cells);
    // The watchdog reads no version. It sees these last, so it never takes an older call's time for this one's.
    record::store(call.invocation.type, type);
    record::store(call.ended_at, 0);
    call.waits_for = {};
    call.context = 0;
    call.kernel_has_run = 0;
    call.repeats = 1;
    set_site({});
    outer_layer_ = std::exchange(layer_, layer);
    return call;
  }

  // A query counts as taking no time, and its repeats stand once.
  void end_call(record::Call& call, int result, bool is_query);

  // Where the call in flight was made. It stands in for the thread's stack once the process has been killed.
  [[gnu::always_inline]] Site note_site() {
    const Site site = sites.current();
    set_site(site);
    return site;
  }

  // Whether a marker may be queued on the stream now. If so, no call that could block it starts until leave_gates.
  bool may_mark(const Stream& stream) { return enter_gates(stream) || wait_at_gates(stream); }

  void leave_gates() { gates.release(gate::markers | gate::legacy_markers); }

  Stream* stream(gpu::Handle handle) { return recorder.streams.stream(handle, id); }
  Context* context() { return recorder.streams.context(gpu::current_context()); }

  static constexpr std::size_t longest_label = 200;

  [[nodiscard]] Ref range() const { return slot_->range; }
  void push_range(const char* label);
  void pop_range();

  Recorder& recorder;
  const std::int32_t id;
  GateUser gates;
  record::Capture* capture = nullptr;  // The last one that it began, which may have ended.
  // What it has reserved for a call, from which cancellation or longjmp may take it away.
  struct Reservation {
    Stream* stream = nullptr;
    Node* node = nullptr;
    bool waits = false;
  } reserved;
  void withdraw_reservation();
  bool failure_noted = false;  // By a call inside the present one.

 private:
  void set_site(Site site) {
    record::put(slot_->site, site.native);
    record::put(slot_->python_site, site.python);
  }
  bool enter_gates(const Stream& stream) {
    if (stream.kind == StreamKind::legacy) return gates.enter(gate::markers | gate::legacy_markers, stream.device);
    return gates.enter(gate::markers, stream.device) && record::load(stream.waiters) == 0;
  }
  bool wait_at_gates(const Stream& stream);
  record::Thread* claim_slot();
  void abandon_call();

  const void* frame_ = nullptr;
  unsigned layer_ = 0;
  unsigned outer_layer_ = 0;
  record::Nanoseconds rests_until_ = 0;  // From waiting at the gates.
  record::Nanoseconds own_stream_rests_until_ = 0;
  record::Thread* slot_;
  std::size_t open_ranges_ = 0;
  std::array<Ref, 32> outer_ranges_{};  // Ranges nested more deeply are counted and not shown.

 public:
  Sites sites;

 private:
  record::Thread unlisted_{};  // Stands in when the record has no slot left.
};

}  // namespace cuhang::recorder
