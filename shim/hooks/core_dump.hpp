// CUHANG_GPU_DUMP=core. The driver reads its core-dump settings with getenv, which answers for those that the user has
// not set. So the environment stays as it is, and the user's own settings win.
#pragma once

#include "recorder/record_file.hpp"

namespace cuhang::hooks {

// Before cuInit. Does nothing with another setting.
void arm_core_dump(record::Record& record, recorder::RecordFile& file);

// The answer to getenv, given the environment's own.
char* core_dump_variable(const char* name, char* value);

// An armed driver lets a sync succeed although its last kernel has faulted, and takes the core some milliseconds later.
// Whatever ends a context or the process must leave time for that, or the fault is lost. Does not return after a fault.
void await_late_fault();

// As the process ends.
void remove_core_trigger();

}  // namespace cuhang::hooks
