#include "recorder/thread.hpp"

#include <unistd.h>

namespace cuhang::recorder {
namespace {

bool repeats(const record::Call& call, const record::Call& previous) {
  return call.invocation.type == previous.invocation.type && call.result == previous.result &&
         call.invocation.cells == previous.invocation.cells && previous.repeats != UINT32_MAX;
}

}  // namespace

Thread::Thread(Recorder& owner)
    : recorder(owner),
      id(static_cast<std::int32_t>(syscall(SYS_gettid))),
      gates(owner.gates),
      slot_(claim_slot()),
      sites(owner.store, owner.python) {}

Thread::~Thread() {
  withdraw_reservation();
  recorder.streams.destroy_default_streams(id);
  const auto erase = [](record::Call& call) {
    const record::Rewrite rewrite(call.version);
    record::put(call.invocation, {});
  };
  erase(slot_->inner);
  for (record::Call& call : slot_->calls) erase(call);
  record::put(slot_->range, 0);
  record::store(slot_->id, 0);
}

record::Thread* Thread::claim_slot() {
  record::Header& header = recorder.record.header;
  for (std::uint32_t index = 0; index < record::max_threads; ++index) {
    record::Thread& slot = recorder.record.threads[index];
    std::int32_t nobody = 0;
    if (record::load(slot.id) != 0 || !std::atomic_ref(slot.id).compare_exchange_strong(nobody, id)) continue;
    const std::atomic_ref used(header.threads_used);
    for (std::uint32_t seen = used; seen <= index && !used.compare_exchange_weak(seen, index + 1);) {
    }
    return &slot;
  }
  record::add(header.counts.dropped_threads, 1);
  return &unlisted_;
}

void Thread::end_call(record::Call& call, int result, bool is_query) {
  const std::uint32_t index = slot_->next_call;
  if (&call == &slot_->inner) {
    if (call.invocation.kernel != 0) record::put(slot_->calls[index].invocation.kernel, call.invocation.kernel);
    record::store(call.invocation.type, 0);
    layer_ = outer_layer_;
    return;
  }
  call.result = result;
  record::store(call.ended_at, is_query ? call.invocation.began_at : record::roughly_now());
  layer_ = 0;
  record::Call& previous = slot_->calls[(index == 0 ? record::calls_per_thread : index) - 1];
  if (is_query && repeats(call, previous)) {
    ++previous.repeats;
    record::store(previous.ended_at, call.ended_at);
    record::store(call.invocation.type, 0);
  } else {
    record::store(slot_->next_call, index + 1 == record::calls_per_thread ? 0 : index + 1);
  }
}

void Thread::withdraw_reservation() {
  const auto [stream, node, waits] = std::exchange(reserved, {});
  if (stream == nullptr) return;
  if (node != nullptr) recorder.pool.give(*node);
  const Locked locked(stream->lock);
  if (stream->submitting == 0) return;  // Its slot has gone to another stream.
  stream->withdraw(locked, waits);
}

[[gnu::noinline]] void Thread::abandon_call() {
  withdraw_reservation();
  gates.release();
  record::store(slot_->inner.invocation.type, 0);
  end_call(slot_->calls[slot_->next_call], -1, false);
}

void Thread::push_range(const char* label) {
  if (open_ranges_++ >= outer_ranges_.size()) return;
  const Ref outer = outer_ranges_[open_ranges_ - 1] = slot_->range;
  const Ref inner = recorder.store.intern_text({label, strnlen(label, longest_label)}, {&outer, 1});
  if (inner != 0) record::store(slot_->range, inner);
}

void Thread::pop_range() {
  if (open_ranges_ != 0 && --open_ranges_ < outer_ranges_.size())
    record::store(slot_->range, outer_ranges_[open_ranges_]);
}

// Most calls that close a gate return within microseconds, and the program's own call would wait for them too.
[[gnu::noinline]] bool Thread::wait_at_gates(const Stream& stream) {
  // No other thread can ask a per-thread stream about a tail that has gone unmarked, so that is worth a longer wait.
  const bool is_own = stream.kind == StreamKind::per_thread;
  const record::Nanoseconds patience = 20 * (is_own ? record::millisecond : record::microsecond);
  record::Nanoseconds& resting_until = is_own ? own_stream_rests_until_ : rests_until_;
  leave_gates();
  const record::Nanoseconds began = record::now();
  if (began < resting_until) return false;
  for (Backoff backoff; record::now() - began < patience; backoff.pause()) {
    if (enter_gates(stream)) return true;
    leave_gates();
  }
  resting_until = began + 100 * patience;
  return false;
}

}  // namespace cuhang::recorder
