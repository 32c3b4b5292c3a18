// Keeps the record's list of open stream captures.
#pragma once

#include "recorder/thread.hpp"

namespace cuhang::recorder {

// Returns null if the list is full.
record::Capture* open_capture(Thread& thread);
void close_capture(record::Capture& capture);

// The thread's own, or else the newest, which a stream that is being captured must have joined. Null if none is listed.
record::Capture* joined_capture(Thread& thread);

// The call went into that capture.
void note_captured(Thread& thread, record::Action action, const record::Invocation& invocation);

// The thread launched a kernel that will run.
inline void note_launched(Thread& thread, Ref kernel) {
  if (thread.capture != nullptr && record::peek(thread.capture->thread) == thread.id)
    record::put(thread.capture->launched_outside, kernel);
}

}  // namespace cuhang::recorder
