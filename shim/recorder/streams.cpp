#include "recorder/streams.hpp"

#include <algorithm>

#include "recorder/unnoticed.hpp"

namespace cuhang::recorder {
namespace {

using record::store;

// Odd, so that it is no stream's handle.
std::uint64_t per_thread_key(const Context& context, std::int32_t thread) {
  return std::uint64_t{context.id} << 40 | static_cast<std::uint64_t>(thread) << 1 | 1;
}

std::uint64_t legacy_key(const Context& context) { return per_thread_key(context, 0); }

}  // namespace

Streams::Streams(record::Record& record, Pool& pool) : record_(record), pool_(pool) {}

Context* Streams::context(gpu::Handle handle) {
  Context* known = known_context(handle);
  return known != nullptr || handle == nullptr ? known : adopt_context(handle);
}

// Creating a marker waits for every other thread to leave the driver, and one of them may be waiting for the work that
// this thread is about to queue. So all are created now, while the context has no work that anyone could wait for.
[[gnu::noinline]] Context* Streams::adopt_context(gpu::Handle handle) {
  const Unnoticed unnoticed;
  const Locked locked(contexts_lock_);
  if (Context* known = known_context(handle)) return known;
  Context* context = std::ranges::find(contexts_, nullptr, &Context::handle);
  if (context == contexts_.end()) return nullptr;
  if (context->markers == nullptr) context->markers = make_zeroed<gpu::Handle>(record::max_operations);
  const gpu::InContext in_context(handle);
  const auto device = gpu::current_device();
  if (context->markers == nullptr || !device) return nullptr;
  gpu::create_markers({context->markers, record::max_operations});
  context->id = context_serial_ = context_serial_ % 0xffff + 1;
  context->device = *device % record::max_gpus;
  context->standalone = false;
  context->start_markers = gpu::has_exact_start_markers(record_.gpus[context->device]);
  store(context->handle, handle);
  store(contexts_used_, std::max<std::size_t>(contexts_used_, context - contexts_.data() + 1));
  contexts_by_handle_.set(key_of(handle), context);
  return context;
}

Stream* Streams::stream(gpu::Handle handle, std::int32_t thread) {
  if (key_of(handle) > gpu::per_thread_stream) {
    if (Stream* known = known_stream(handle)) [[likely]]
      return known;
    const auto facts = gpu::describe_stream(handle);
    Context* owner = facts ? context(facts->context) : nullptr;
    return owner == nullptr ? nullptr : adopt_stream(key_of(handle), *owner, handle, facts->kind);
  }
  Context* current = context(gpu::current_context());
  if (current == nullptr) return nullptr;
  if (key_of(handle) == gpu::legacy_stream) {
    Stream* legacy = current->legacy.load(std::memory_order_acquire);
    return legacy != nullptr ? legacy : adopt_stream(legacy_key(*current), *current, handle, StreamKind::legacy);
  }
  const std::uint64_t key = per_thread_key(*current, thread);
  Stream* known = streams_by_key_.find(key);
  return known != nullptr ? known : adopt_stream(key, *current, handle, StreamKind::per_thread);
}

[[gnu::noinline]] Stream* Streams::adopt_stream(std::uint64_t key, Context& context, gpu::Handle handle,
                                                StreamKind kind) {
  const Locked locked(streams_lock_);
  if (Stream* known = streams_by_key_.find(key)) return known;
  if (free_count_ == 0 && record_.header.streams_used == record::max_streams) {
    record::add(record_.header.counts.unlisted_stream_calls, 1);
    return nullptr;
  }
  const std::uint16_t slot = free_count_ != 0 ? free_slots_[free_count_ - 1] : record_.header.streams_used;
  if (free_count_ != 0) store(free_count_, free_count_ - 1);
  Stream& stream = streams_[slot];
  {
    const Locked stream_locked(stream.lock);
    record::Stream& shared = record_.streams[slot];
    const std::uint64_t base = shared.queued;
    record::put(shared, {.context = context.id,
                         .kind = kind,
                         .device = static_cast<std::uint8_t>(context.device),
                         .handle = key_of(handle),
                         .base = base,
                         .queued = base,
                         .finished = base,
                         .kernels = shared.kernels,
                         .worked_at = shared.worked_at});
    store(shared.id, ++stream_serial_);
    if (stream.shared == nullptr) stream.shared = &shared, stream.slot = slot;  // For good, so no lock guards them.
    stream.handle = handle;
    stream.device = context.device;
    record::put(stream.kind, kind);
    store(stream.destroyed, false);
    stream.captures = false;
    stream.capture = nullptr;
    store(stream.submitting, 0);
    store(stream.begun, base);
    store(stream.waiters, 0);
    store(stream.foreign_seen, 0);
    record::put(stream.milestone, {});
    record::put(stream.awaited, {});
    store(stream.context, &context);
  }
  keys_[slot] = key;
  store(record_.header.streams_used, std::max<std::uint32_t>(record_.header.streams_used, slot + 1));
  if (kind == StreamKind::legacy) context.legacy.store(&stream, std::memory_order_release);
  streams_by_key_.set(key, &stream);
  return &stream;
}

void Streams::note_created(gpu::Handle handle) {
  record::add(record_.header.counts.streams_created, 1);
  note_destroyed(handle);
  streams_by_key_.set(key_of(handle), nullptr);
}

void Streams::note_destroyed(gpu::Handle handle) {
  if (Stream* known = streams_by_key_.take(key_of(handle)).value_or(nullptr)) destroy(*known);
}

void Streams::destroy(Stream& stream) {
  {
    const Locked locked(stream.lock);
    if (stream.context == nullptr || stream.destroyed) return;
    store(stream.destroyed, true);
    streams_by_key_.take(keys_[stream.slot]);
    stream.shared->destroyed = 1;
    if (stream.capture != nullptr) store(std::exchange(stream.capture, nullptr)->thread, 0);
  }
  release_if_done(stream);
}

void Streams::destroy_default_streams(std::int32_t thread) {
  for (const Context& context : contexts()) {
    if (Stream* own = streams_by_key_.find(per_thread_key(context, thread))) destroy(*own);
  }
}

// The unmarked tail of a thread that has ended is seen to finish only when the legacy stream is idle. That may be
// never, so it is kept only as long as a stall may take to be reported, and as that lasts.
bool Streams::may_explain_a_wait(const Stream& stream) const {
  constexpr int timeouts = 10;
  return stream.kind == StreamKind::per_thread && !running_low() && !pool_.low() &&
         (record::load(record_.header.requests.followed_at) != 0 ||
          (record::roughly_now() - record::load(stream.shared->head_at)) / timeouts < record_.settings.timeout);
}

void Streams::release_if_done(Stream& stream) {
  {
    const Locked locked(stream.lock);
    if (stream.context == nullptr || !stream.destroyed || stream.finished() < stream.covered) return;
    if (stream.finished() < stream.queued() && may_explain_a_wait(stream)) return;
    store(stream.shared->id, 0);
    store(stream.shared->finished, stream.queued());
    while (stream.oldest != nullptr) pool_.give(stream.unlink(locked, *stream.oldest));
    store(stream.context, nullptr);
  }
  const Locked locked(streams_lock_);
  free_slots_[free_count_] = stream.slot;
  store(free_count_, free_count_ + 1);
}

void Streams::end(Context& context) {
  contexts_by_handle_.take(key_of(context.handle));
  for (Stream& stream : all()) {
    {
      const Locked locked(stream.lock);
      if (stream.context != &context) continue;
      stream.advance(locked, stream.queued(), record::now());
    }
    destroy(stream);
    release_if_done(stream);
  }
  const Locked locked(contexts_lock_);
  context.legacy = nullptr;
  context.last_used = nullptr;
  context.follower_thread = 0;
  store(context.handle, nullptr);
}

}  // namespace cuhang::recorder
