// What the collector reports besides stalls. Each happens once and needs no following up.
#pragma once

#include "collect/reading.hpp"

namespace cuhang::cli {

// The failure of that index.
void report_failure(record::Record& record, collect::Reading reading, std::size_t index, pid_t pid);

// That of a compiler, which waits in its signal handler.
void report_crash(record::Record& record, collect::Reading reading, pid_t pid);

// Ctrl-C, or the end of the process, in a wait that had not reached the timeout. `pid` is zero if it has ended.
void report_interruption(record::Record& record, collect::Reading reading, pid_t pid);

// One line, if the exiting process leaves a kernel behind that has long been running.
void report_abandoned_work(collect::Reading reading, pid_t pid);

// For cuhang_dump. Returns whether the dump was saved.
bool report_request(record::Record& record, collect::Reading reading, pid_t pid);

}  // namespace cuhang::cli
