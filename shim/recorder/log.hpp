// The shim's few messages: one write to stderr each, with no stdio lock and no SIGPIPE.
#pragma once

#include "record/layout.hpp"

namespace cuhang::recorder {

using record::LogLevel;

void set_log_level(LogLevel level);
void note_absent_stderr();

[[gnu::format(printf, 2, 3)]] void log(LogLevel level, const char* format, ...);

}  // namespace cuhang::recorder
