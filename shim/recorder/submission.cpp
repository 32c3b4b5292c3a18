#include "recorder/submission.hpp"

namespace cuhang::recorder {
namespace {

using record::put;
using record::store;

constexpr std::uint64_t milestone_stride = 64;

// When the pool is low a long queue keeps only every so many of its newer operations, which still shows it advancing.
constexpr std::uint64_t thinning = 32;
constexpr std::uint32_t short_queue = 4;

Node* take_node(Recorder& recorder, const Locked& locked, Stream& stream, bool needed) {
  if (Node* node = stream.retire(locked, record::finished_per_stream)) [[likely]]
    return node;
  if (!recorder.pool.low()) return recorder.pool.take();
  if (Node* node = stream.retire(locked, 0)) return node;
  return needed || stream.nodes < short_queue ? recorder.pool.take() : nullptr;
}

// A marker has been queued that will prove all up to `through` finished.
void cover(Pool& pool, const Locked& locked, Stream& stream, std::uint64_t through) {
  stream.note_racing_in_tail(locked, pool);
  store(stream.covered, std::max(stream.covered, through));
}

// With the gates entered.
[[gnu::noinline]] void queue_closing_marker(Recorder& recorder, Stream& stream) {
  Node* node = nullptr;
  std::uint64_t through = 0;
  {
    const Locked locked(stream.lock);
    node = take_node(recorder, locked, stream, false);
    through = stream.queued();
  }
  if (node == nullptr) return;
  recorder.pool.unlist(*node);
  if (!gpu::queue_marker(stream.context->markers[recorder.pool.index_of(*node)], stream.handle)) {
    return recorder.pool.give(*node);
  }
  const Locked locked(stream.lock);
  node->sequence = stream.queued();
  node->behind = std::min<std::uint64_t>(node->sequence - through, UINT16_MAX);
  node->mark = Mark::end;
  stream.append(locked, *node);
  cover(recorder.pool, locked, stream, through);
}

// The thread that marks another's stream must not find it blocked, so calls wait for it. It takes a microsecond.
[[gnu::noinline]] void wait_for_closing(const Stream& stream) {
  const record::Nanoseconds deadline = record::roughly_now() + Gates::patience;
  for (Backoff backoff; record::load(stream.closing) && record::roughly_now() < deadline;) backoff.pause();
}

bool begin_closing(Stream& stream, const Context& context) {
  const Locked locked(stream.lock);
  const bool free = context.last_used.load(std::memory_order_relaxed) == &stream && stream.context == &context &&
                    !stream.destroyed && stream.submitting == 0 && !record::load(stream.closing) &&
                    !stream.may_be_full();
  if (free) store(stream.closing, true);
  return free;
}

// Waking the prober this often would cost more than the markers do. The gates make the question as safe as a marker:
// no call holds the driver's lock, and no capture is open that it could invalidate.
[[gnu::noinline]] void look_back(Thread& thread, Stream& stream) {
  Stream::Milestone milestone{};
  const auto is_ahead = [&](const Locked& /*locked*/) {
    return milestone.node != nullptr && record::load(milestone.node->uses) == milestone.uses &&
           milestone.node->sequence > stream.finished();
  };
  const bool was_ahead = [&] {
    const Locked locked(stream.lock);
    milestone = stream.milestone;
    return is_ahead(locked);
  }();
  const bool passed =
      was_ahead && thread.gates.enter(gate::handles) && thread.may_mark(stream) &&
      gpu::query_marker(stream.context->markers[thread.recorder.pool.index_of(*milestone.node)]) == gpu::passed;
  thread.gates.release();
  const Locked locked(stream.lock);
  store(stream.milestone.next_look, stream.queued() + milestone_stride);
  if (is_ahead(locked) && !passed) return;
  if (is_ahead(locked))
    stream.advance(locked, milestone.node->sequence - milestone.node->behind, record::roughly_now());
  const Node* node = stream.newest;
  for (int steps = 0; node != nullptr && !node->has_marker(); ++steps) node = steps < 4 ? node->older : nullptr;
  stream.milestone.node = node;
  stream.milestone.uses = node == nullptr ? 0 : node->uses;
}

}  // namespace

void close_tail(Thread& thread, Stream& stream) {
  if (stream.has_open_tail() && thread.may_mark(stream)) queue_closing_marker(thread.recorder, stream);
  thread.leave_gates();
}

void close_last_tail(Thread& thread, Stream& stream) {
  if (stream.has_open_tail() && thread.gates.enter(gate::queries)) queue_closing_marker(thread.recorder, stream);
  thread.gates.release(gate::queries);
}

[[gnu::noinline]] void end_run(Thread& thread, Context& context) {
  Stream* last = context.last_used.load(std::memory_order_acquire);
  if (last == nullptr || !last->has_open_tail() || record::peek(last->kind) == StreamKind::per_thread) return;
  if (record::load(last->syncs_seen) < context.drained.load(std::memory_order_relaxed)) return;
  if (thread.gates.enter(gate::handles) && begin_closing(*last, context)) {
    const gpu::InContext in_context(context.handle);
    close_tail(thread, *last);
    store(last->closing, false);
  }
  thread.gates.release(gate::handles);
  wait_for_closing(*last);
}

Submission::Submission(Thread& thread, Stream& stream, record::Call& call, Manner manner)
    : thread_(thread), stream_(stream), call_(call), manner_(manner), site_(thread.note_site()) {
  if (stream.missed_a_drain()) stream.learn_of_drain(Locked(stream.lock));
  foreign_ = stream.foreign_operations();
  prepare_order();
  if (const Stream* legacy = stream.leader()) legacy_marked_ = legacy->marked_in_order(foreign_);
  bool alone = false;
  {
    const Locked locked(stream.lock);
    before_ = stream.queued();
    store(stream.begun, stream.begun + 1);
    node_ = reserve(locked);
    alone = stream.submitting == stream.waiters;
    starts_ = starts_ && stream.waiters == 0 && !record::load(stream.closing) && node_ != nullptr &&
              marker_of(*node_) != nullptr;
    covered_ = stream.marked();
    apart_ = std::min(starts_ ? before_ : covered_, before_ - std::min<std::uint64_t>(before_, stream.submitting));
    store(stream.submitting, stream.submitting + 1);
    if (may_wait()) store(stream.waiters, stream.waiters + 1);
  }
  thread.reserved = {&stream, node_, may_wait()};
  call.waits_for = stream.position(before_);
  if (starts_) [[likely]]
    return;
  thread.leave_gates();
  if (record::load(stream.closing)) wait_for_closing(stream);
  if (may_wait()) keep_markers_out(alone);
  // Only a start marker shows that a first launch has not begun, as happens when loading it waits for another kernel.
  if (manner_ == Manner::may_load && node_ != nullptr && stream.context->start_markers &&
      marker_of(*node_) != nullptr) {
    starts_ = thread.gates.enter(gate::markers | gate::legacy_markers, stream.device);
  }
}

// The driver locks the whole context for a load and for the legacy stream, and otherwise one stream and the legacy one.
void Submission::keep_markers_out(bool alone) {
  if (manner_ == Manner::may_load || manner_ == Manner::may_load_plainly || stream_.kind == StreamKind::legacy)
    return thread_.gates.close(gate::markers, stream_.device);
  thread_.gates.close(gate::legacy_markers, stream_.device);
  if (alone) return;
  thread_.gates.close(gate::markers, stream_.device);
  thread_.gates.release(gate::markers);
}

// Decides whether this operation continues a run, and ends the run if it does not.
void Submission::prepare_order() {
  Context& context = *stream_.context;
  if (record::follows_legacy(stream_.kind)) context.note_follower(thread_.id);
  if (manner_ == Manner::instant && !stream_.may_wait_anew(thread_.id)) return;
  if (manner_ == Manner::instant) manner_ = Manner::queues;
  if (!may_wait() && stream_.may_be_full()) manner_ = Manner::may_wait;
  if (context.last_used.load(std::memory_order_relaxed) != &stream_) {
    end_run(thread_, context);
    context.last_used.store(&stream_, std::memory_order_release);
  } else if (context.start_markers.load(std::memory_order_relaxed)) {
    // No other thread can name a per-thread stream, to end its run or to ask about its tail.
    in_run_ = stream_.kind != StreamKind::per_thread && !thread_.gates.closed(gate::handles) && !stream_.may_be_full();
    starts_ = in_run_ && manner_ == Manner::launches && thread_.may_mark(stream_);
  }
  if (!starts_) close_tail(thread_, stream_);
}

// With no room, the newest operation gives way: the oldest unfinished ones are those that explain a hang.
Node* Submission::reserve(const Locked& locked) {
  Node* newest = stream_.newest;
  const bool expendable =
      newest != nullptr && newest->mark != Mark::pending && newest->sequence > stream_.finished() + 1;
  Node* node = take_node(thread_.recorder, locked, stream_, !expendable || newest->sequence % thinning == 0);
  if (node != nullptr) [[likely]]
    return node;
  record::add(thread_.recorder.record.header.counts.dropped_operations, 1);
  if (!expendable) return nullptr;
  stream_.unlink(locked, *newest);
  store(stream_.covered, std::min(stream_.covered, newest->sequence - 1));
  return newest;
}

gpu::Handle Submission::marker_of(const Node& node) const {
  return stream_.context->markers[thread_.recorder.pool.index_of(node)];
}

record::Position Submission::commit(record::Action action, const Details& details) {
  Recorder& recorder = thread_.recorder;
  thread_.reserved.stream = nullptr;
  thread_.leave_gates();
  bool needs_end = false;
  record::Stream& shared = *stream_.shared;
  const record::Nanoseconds now = record::roughly_now();  // The call may have been blocked for long.
  std::uint64_t sequence = 0;
  {
    const Locked locked(stream_.lock);
    sequence = stream_.queued() + 1;
    // Another thread may have given it something to wait for after all.
    if (manner_ == Manner::instant &&
        (details.event_raced || stream_.begun != before_ + 1 || stream_.may_wait_anew(thread_.id)))
      manner_ = Manner::queues;
    needs_end = node_ != nullptr && !in_run_ && !starts_ && manner_ != Manner::instant && manner_ != Manner::completes;
    store(stream_.foreign_seen, std::max(stream_.foreign_seen, foreign_));
    if (manner_ != Manner::instant && record::follows_legacy(stream_.kind)) stream_.context->count_follower_operation();
    const bool idle = stream_.finished() + 1 == sequence;
    if (node_ != nullptr) list(locked, sequence, now, details);
    if (needs_end) node_->mark = Mark::pending;
    if (action != record::Action::event_record && action != record::Action::event_wait) stream_.last_work = sequence;
    if (action == record::Action::kernel) store(shared.kernels, shared.kernels + 1);
    if (starts_) cover(recorder.pool, locked, stream_, before_);
    if (manner_ == Manner::instant && node_ != nullptr && stream_.covered + 1 == sequence)
      store(stream_.covered, sequence);
    if (idle) store(shared.head_at, now);
    store(stream_.syncs_seen, stream_.context->syncs.load(std::memory_order_relaxed));
    store(shared.queued, sequence);
    if (manner_ == Manner::instant && idle) store(shared.finished, sequence);
    if (manner_ == Manner::completes) {
      stream_.advance(locked, before_ + 1 == sequence ? sequence : before_, now);
    }
    if (may_wait()) store(stream_.waiters, stream_.waiters - 1);
    if (!needs_end) store(stream_.submitting, stream_.submitting - 1);
  }
  if (needs_end) mark_end(sequence);
  if (starts_ && !in_run_) close_tail(thread_, stream_);
  if (sequence >= record::load(stream_.milestone.next_look)) [[unlikely]]
    look_back(thread_, stream_);
  if (sequence % thinning == 0 && recorder.pool.low()) recorder.call_prober();
  return stream_.position(sequence);
}

void Submission::list(const Locked& locked, std::uint64_t sequence, record::Nanoseconds now, const Details& details) {
  node_->sequence = sequence;
  node_->behind = starts_ ? std::min<std::uint64_t>(sequence - before_, UINT16_MAX) : 0;
  node_->mark = starts_ ? Mark::start : manner_ == Manner::instant ? Mark::instant : Mark::none;
  stream_.append(locked, *node_);

  record::Operation& operation = thread_.recorder.pool.operation_of(*node_);
  const record::Rewrite rewrite(operation.version);
  operation.thread = thread_.id;
  put(operation.position, stream_.position(sequence));
  operation.invocation.type = call_.invocation.type;
  operation.invocation.outer = call_.invocation.outer;
  put(operation.invocation.kernel, call_.invocation.kernel);
  operation.invocation.began_at = now;
  operation.invocation.cells = call_.invocation.cells;
  operation.waits_for = details.waits_for;
  const Stream* legacy = stream_.leader();
  const std::uint64_t legacy_sequence = legacy != nullptr ? stream_.foreign_seen : 0;
  operation.legacy_sequence = legacy_sequence;
  operation.legacy_unmarked =
      std::min<std::uint64_t>(legacy_sequence - std::min(legacy_sequence, legacy_marked_), UINT16_MAX);
  put(operation.legacy_racing, 0);
  if (legacy != nullptr) legacy->may_be_ahead_of(operation);
  put(operation.site, site_.native);
  // Autograd's threads run no Python, and the line that called backward() is what their work belongs to.
  Ref& last_python_site = thread_.recorder.record.header.last_python_site;
  put(operation.python_site, site_.python != 0 ? site_.python : record::load(last_python_site));
  if (site_.python != 0) store(last_python_site, site_.python);
  operation.has_start_marker = starts_;
  operation.borrows_python_site = site_.python == 0;
  operation.event_raced = details.event_raced;
  put(operation.range, thread_.range());
  operation.graph_edition = details.graph_edition;
  put(operation.graph, 0);
  // If others were listed meanwhile, its start marker may pass before theirs, and the prober then never comes to it.
  if (sequence != before_ + 1) apart_ = std::min(apart_, covered_);
  operation.blurred = manner_ == Manner::instant ? 0 : std::min<std::uint64_t>(sequence - 1 - apart_, UINT16_MAX);
  copy_scalars(operation.scalars, details.scalar_sizes, details.parameters);
}

// The operation is listed first, so every operation listed before it is also queued before its marker.
void Submission::mark_end(std::uint64_t sequence) {
  const bool marked = thread_.may_mark(stream_) && gpu::queue_marker(marker_of(*node_), stream_.handle);
  thread_.leave_gates();
  if (!marked) record::add(thread_.recorder.record.header.counts.unmarked_operations, 1);
  const Locked locked(stream_.lock);
  node_->mark = marked ? Mark::end : Mark::none;
  if (marked) cover(thread_.recorder.pool, locked, stream_, sequence);
  store(stream_.submitting, stream_.submitting - 1);
}

void Submission::abandon() {
  thread_.leave_gates();
  thread_.withdraw_reservation();
}

}  // namespace cuhang::recorder
