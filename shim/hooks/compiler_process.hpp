// CUDA's own compilers make no CUDA call, so they are watched from their start.
#pragma once

#include "recorder/record_file.hpp"

namespace cuhang::hooks {

bool is_compiler_process();

// `finish` is what ends the session at a normal exit.
void watch_compiler(record::Record& record, const recorder::RecordFile& file, void (*finish)());

}  // namespace cuhang::hooks
