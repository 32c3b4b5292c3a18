// How long a blocked thread has asked to wait.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "collect/native/memory.hpp"

namespace cuhang::collect::native {

// Whether the thread is in a sleep or a timed wait that ends within that time at the latest.
bool wakes_within(pid_t tid, const Memory& memory, std::chrono::nanoseconds time);

}  // namespace cuhang::collect::native
