// The command's own messages. They go to stderr, each in one write.
#pragma once

#include <string>

#include "record/layout.hpp"

namespace cuhang::cli {

using record::LogLevel;

void set_log_level(LogLevel level);

// From now on a message that cannot be written within a second is dropped.
void give_up_on_blocked_stderr();

// One line, after "cuhang: ". Control characters in it are escaped.
void say(LogLevel level, const std::string& message);

// Text that has been rendered.
void announce(LogLevel level, const std::string& text);

}  // namespace cuhang::cli
