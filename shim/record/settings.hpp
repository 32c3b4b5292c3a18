// The CUHANG_* variables, read the same way by the shim and by the command.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "record/layout.hpp"

namespace cuhang::record {

// The other variables that bear on a hang. No further ones reach the record or a dump.
inline constexpr std::array relevant_variables = {
    "CUDA_CACHE_DISABLE",   "CUDA_CACHE_MAXSIZE",
    "CUDA_CACHE_PATH",      "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",    "CUDA_DISABLE_PTX_JIT",
    "CUDA_FORCE_PTX_JIT",   "CUDA_INJECTION64_PATH",
    "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_DATA_LOADING",
    "CUDA_MODULE_LOADING",  "CUDA_MPS_PIPE_DIRECTORY",
    "CUDA_VISIBLE_DEVICES", "LD_PRELOAD",
};

// "90", "1.5 s", "500ms", "5m", "2h", or "never", which is zero.
std::optional<Nanoseconds> parse_duration(std::string_view text);

std::optional<LogLevel> parse_log_level(std::string_view text);

std::optional<GpuDump> parse_gpu_dump(std::string_view text);

struct Surroundings {
  const char* const* environment;
  const char* working_directory;
  bool on_terminal;
};

// A bad or unknown variable leaves the default in place, and gets one call of `complain` with a whole sentence.
void read_settings(Settings& settings, const Surroundings& surroundings, void (*complain)(const char*));

}  // namespace cuhang::record
