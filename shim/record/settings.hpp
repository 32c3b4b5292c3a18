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

// By which launchers tell a process its place in a job. A dump holds only what is worked out from them.
inline constexpr std::array launcher_variables = {
    "RANK",
    "WORLD_SIZE",
    "LOCAL_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "PMIX_NAMESPACE",
    "PMI_RANK",
    "PMI_SIZE",
    "MPI_LOCALNRANKS",
    "PBS_JOBID",
    "LSB_JOBID",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_PROCID",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_STEP_NUM_NODES",
    "SLURM_RESTART_COUNT",
    "JOB_COMPLETION_INDEX",
    "LWS_WORKER_INDEX",
    "LWS_GROUP_SIZE",
    "LWS_LEADER_ADDRESS",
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
