// Cheap tests on the record that say when it is worth starting the collector.
#pragma once

#include "record/layout.hpp"

namespace cuhang::watchdog {

bool is_suspect(const record::Record& record, record::Nanoseconds now);

// A stall has reached CUHANG_KILL_AFTER while the collector that follows it is itself stuck, say on a dead mount.
bool has_outlasted_collector(const record::Record& record, record::Nanoseconds now);

// Whether some stream has been seen to stand still for so long.
bool has_old_work(const record::Record& record, record::Nanoseconds age);

}  // namespace cuhang::watchdog
