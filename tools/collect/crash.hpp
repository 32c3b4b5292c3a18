// What is known of a process that is dying by a signal.
#pragma once

#include "collect/reading.hpp"

namespace cuhang::collect {

// Adds what the handler noted, the backtrace as a site, and the limits of the process, which waits in that handler.
void add_crash(Reading& reading, const record::Crash& noted, pid_t pid);

}  // namespace cuhang::collect
