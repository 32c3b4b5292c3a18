// The life of cuhang in one process. Nothing exists until the first intercepted call.
#pragma once

#include "recorder/thread.hpp"

namespace cuhang::hooks {

namespace gate = recorder::gate;

extern constinit thread_local recorder::Thread* known_thread __attribute__((tls_model("initial-exec")));

recorder::Thread* meet_thread();

// Null if cuhang is off in this process.
inline recorder::Thread* this_thread() { return known_thread != nullptr ? known_thread : meet_thread(); }

// Null unless an earlier call has started the session.
recorder::Recorder* running_recorder();

// For a message in a process that may have no session.
void adopt_log_level();

// Before cuInit.
void note_driver_starting();

// After cuInit has succeeded.
void note_driver_started();

}  // namespace cuhang::hooks
