// A compiler's collector inherits the compiler's limits and its stderr, and neither may suit it.
#pragma once

#include <sys/types.h>

#include <functional>

namespace cuhang::cli {

// The small stack that made a compiler overflow must not do the same to its report.
void run_with_ample_stack(const std::function<void()>& work);

// Triton and ninja show a compiler's output only once it has ended, if at all. This takes over the stderr of its
// outermost ancestor that runs under cuhang.
void speak_past_parents(pid_t pid);

}  // namespace cuhang::cli
