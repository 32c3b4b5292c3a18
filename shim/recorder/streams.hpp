// Finds the contexts and streams behind the program's handles, and lets go of them when they end.
#pragma once

#include <algorithm>
#include <span>

#include "recorder/handle_map.hpp"
#include "recorder/stream.hpp"

namespace cuhang::recorder {

class Streams {
 public:
  Streams(record::Record& record, Pool& pool);

  // Each returns null if the handle is not valid or the record has no room.
  Context* context(gpu::Handle handle);
  Stream* stream(gpu::Handle handle, std::int32_t thread);

  // Looks only: the handle may no longer be valid.
  Context* known_context(gpu::Handle handle) { return contexts_by_handle_.find(key_of(handle)); }
  Stream* known_stream(gpu::Handle handle) { return streams_by_key_.find(key_of(handle)); }

  // A stream takes a slot only when it is first used.
  void note_created(gpu::Handle handle);
  void note_destroyed(gpu::Handle handle);
  bool exists(gpu::Handle handle) {
    return key_of(handle) <= gpu::per_thread_stream || streams_by_key_.contains(key_of(handle));
  }

  // The handle is gone; the stream stays until its work has finished.
  void destroy(Stream& stream);
  void destroy_default_streams(std::int32_t thread);
  void release_if_done(Stream& stream);

  [[nodiscard]] bool running_low() const {
    return record::load(record_.header.streams_used) - record::load(free_count_) > record::max_streams * 3 / 4;
  }

  // Its work and its markers are gone.
  void end(Context& context);

  std::span<Context> contexts() { return std::span(contexts_).first(record::load(contexts_used_)); }
  // The program may have scribbled on the count.
  std::span<Stream> all() {
    return std::span(streams_).first(std::min<std::size_t>(record::load(record_.header.streams_used), streams_.size()));
  }

 private:
  [[nodiscard]] bool may_explain_a_wait(const Stream& stream) const;
  Context* adopt_context(gpu::Handle handle);
  Stream* adopt_stream(std::uint64_t key, Context& context, gpu::Handle handle, StreamKind kind);

  record::Record& record_;
  Pool& pool_;
  HandleMap<Context*> contexts_by_handle_;
  HandleMap<Stream*> streams_by_key_;
  std::size_t contexts_used_ = 0;
  alignas(64) SpinLock contexts_lock_;
  std::uint16_t context_serial_ = 0;
  SpinLock streams_lock_;
  std::uint32_t stream_serial_ = 0;
  std::size_t free_count_ = 0;
  std::array<std::uint16_t, record::max_streams> free_slots_{};
  std::array<std::uint64_t, record::max_streams> keys_{};
  std::array<Context, 256> contexts_;
  std::array<Stream, record::max_streams> streams_;
};

}  // namespace cuhang::recorder
