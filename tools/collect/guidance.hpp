#pragma once

#include "collect/work_reader.hpp"

namespace cuhang::collect {

// Adds the program's step, and lengthens the timeouts in `dump.settings` as its sections allow.
void read_guidance(const record::Record& record, const WorkReader& work, dump::Dump& dump);

}  // namespace cuhang::collect
