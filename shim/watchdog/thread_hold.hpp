// Pauses a running thread of this process without ptrace, and without ending any of its system calls early.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

namespace cuhang::watchdog {

// One thread at a time. Null if it does not run the program's code within a tenth of a second, if it blocks SIGURG, or
// if the program has a use for that signal. The thread goes on by itself after a quarter of a second.
const ucontext_t* hold_thread(pid_t thread);

// Returns whether the thread was still being held.
bool release_thread();

}  // namespace cuhang::watchdog
