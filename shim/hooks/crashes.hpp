// The signal handler of CUDA's compilers. It has a crash reported, and then lets the signal do what it would have done.
#pragma once

#include "recorder/record_file.hpp"

namespace cuhang::hooks {

// From the main thread, before main. The handler stays ahead of any that the program installs.
void catch_crashes(record::Record& record, const recorder::RecordFile& file);

// The program's own handler may answer a signal from outside by exiting.
void report_signal_in_hand();

}  // namespace cuhang::hooks
