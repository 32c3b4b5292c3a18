// The collector's side of CUHANG_GPU_DUMP=core.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "collect/reading.hpp"

namespace cuhang::cli {

// The driver has begun a core that has not been reported.
bool is_core_pending(const record::Record& record);

// Asks the driver for its core and adds the warps to the dump, or else a gap. cuhang's own core is moved beside the
// dump's file. Returns whether the driver has taken one, which is the end of the program's work on the GPU.
bool add_warps_by_core(dump::Dump& dump, const std::filesystem::path& dump_path, record::Record& record, pid_t pid);

// Of a core that the driver has begun by itself, at a fault. The program then ends by SIGABRT.
void report_core(record::Record& record, collect::Reading reading, pid_t pid);

// A core without a dump. Throws an Error that begins with the path.
dump::Dump dump_of_core(const std::filesystem::path& path);

}  // namespace cuhang::cli
