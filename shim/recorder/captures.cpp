#include "recorder/captures.hpp"

#include <algorithm>
#include <tuple>

namespace cuhang::recorder {

record::Capture* open_capture(Thread& thread) {
  const Site site = thread.sites.current();
  for (record::Capture& capture : thread.recorder.record.captures) {
    std::int32_t nobody = 0;
    // Negative until it is filled in, so that no reader takes the last capture's times for this one's.
    if (!std::atomic_ref(capture.thread).compare_exchange_strong(nobody, -1)) continue;
    const record::Nanoseconds now = record::roughly_now();
    record::put(capture,
                {.thread = -1, .site = site.native, .python_site = site.python, .began_at = now, .added_at = now});
    record::store(capture.thread, thread.id);
    return thread.capture = &capture;
  }
  return nullptr;
}

void close_capture(record::Capture& capture) { record::store(capture.thread, 0); }

record::Capture* joined_capture(Thread& thread) {
  const auto fit = [&](const record::Capture& capture) {
    const std::int32_t owner = record::load(capture.thread);
    return std::tuple(owner == thread.id, owner > 0, record::peek(capture.began_at));
  };
  record::Capture& capture = *std::ranges::max_element(thread.recorder.record.captures, {}, fit);
  return record::load(capture.thread) > 0 ? &capture : nullptr;
}

void note_captured(Thread& thread, record::Action action, const record::Invocation& invocation) {
  record::Capture* joined = joined_capture(thread);
  if (joined == nullptr) return;
  record::Capture& capture = *joined;
  thread.recorder.graphs.capture_call(capture, action, invocation);
  record::add(capture.operations, 1);
  record::store(capture.added_at, record::roughly_now());
  record::put(capture.last_type, invocation.outer != 0 ? invocation.outer : invocation.type);
  if (invocation.kernel != 0) record::put(capture.last_kernel, invocation.kernel);
}

}  // namespace cuhang::recorder
