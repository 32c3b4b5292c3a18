// Cheap tests on the record that say when it is worth starting the collector.
#pragma once

#include "record/layout.hpp"

namespace cuhang::watchdog {

bool is_suspect(const record::Record& record, record::Nanoseconds now);

// Whether some stream has been seen to stand still for so long.
bool has_old_work(const record::Record& record, record::Nanoseconds age);

}  // namespace cuhang::watchdog
