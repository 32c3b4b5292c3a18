#include "cli/attaching.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "collect/gpu/attach.hpp"
#include "collect/gpu/sighting.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/process.hpp"
#include "collect/native/tasks.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/warps.hpp"
#include "dump/error.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

namespace native = collect::native;

constexpr std::chrono::seconds attach_deadline{25};
constexpr std::string_view unread_warps = "The GPU's warps were not read: ";

// cuhang pauses a thread too, for a moment.
pid_t debugger_of(const std::optional<native::TaskStatus>& status) {
  return status && status->tracer != 0 && native::read_task_name(status->tracer) != "cuhang" ? status->tracer : 0;
}

// cuda-gdb is a script that looks for Python. It must get neither cuhang nor a server to download symbols from.
std::vector<std::string> environment_for_debugger(pid_t settings_of) {
  std::vector<std::string> variables;
  for (const char* name : {"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"}) {
    if (const std::string value = collect::variable_of(settings_of, name); !value.empty())
      variables.push_back(name + ("=" + value));
  }
  return variables;
}

// Being stopped restarts the clock of a stall, which a look at one must not do.
void turn_back_clock(record::Pulse& pulse, record::Nanoseconds resumed_at) {
  record::wait_until([&, detached_at = record::now()] { return record::load(pulse.beat_at) > detached_at; },
                     record::second);
  record::store(pulse.resumed_at, resumed_at);
}

std::string with_remedy(std::string failure) {
  while (failure.ends_with('.') || failure.ends_with('\n')) failure.pop_back();
  std::ranges::replace(failure, '\n', ' ');
  if (failure.find("not permitted") == std::string::npos) return failure;
  return failure + ". Run cuhang as root, or give the container CAP_SYS_PTRACE";
}

}  // namespace

std::string find_program(const std::string& name, pid_t settings_of) {
  std::string folders = collect::variable_of(settings_of, "PATH");
  for (const char* toolkit : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string root = collect::variable_of(settings_of, toolkit); !root.empty())
      folders += ":" + root + "/bin";
  }
  folders += ":/usr/local/cuda/bin";
  for (const std::filesystem::path folder : native::split(folders, ':')) {
    if (folder.is_absolute() && native::is_program(folder / name)) return folder / name;
  }
  return "";
}

std::string why_not_attach(const dump::Dump& dump, pid_t pid) {
  const auto is_driver = [](const auto& mapping) { return mapping.path.find("/libcuda.so") != std::string::npos; };
  if (native::has_ended(pid)) return "the process has ended";
  if (const pid_t debugger = debugger_of(native::read_task_status(pid)))
    return "process " + std::to_string(debugger) + " is already debugging it";
  if (native::process_state(pid) == dump::ProcessState::stopped)
    return "the process is stopped, and cuda-gdb would have to let it run";
  if (std::ranges::none_of(native::read_mappings(pid), is_driver)) return "the process has not loaded a CUDA driver";
  return diagnose::what_blocks_attach(dump);
}

void add_warps_by_attach(dump::Dump& dump, pid_t pid, record::Record* record, pid_t settings_of) {
  if (const std::string why = why_not_attach(dump, pid); !why.empty()) return note_unread_warps(dump, why);
  const std::string debugger = find_program("cuda-gdb", settings_of);
  if (debugger.empty()) return note_unread_warps(dump, "cuda-gdb is not on PATH, in CUDA_HOME or in /usr/local/cuda");
  const bool has_stall = record != nullptr && diagnose::diagnose(dump).state == dump::State::stuck;
  const record::Nanoseconds resumed_at = has_stall ? record::load(record->header.pulse.resumed_at) : 0;
  const bool was_armed = record != nullptr && record::load(record->core.stage) == record::CoreStage::armed;
  try {
    collect::gpu::add_sighting(
        dump, collect::gpu::attach(pid, debugger, environment_for_debugger(settings_of), attach_deadline), pid);
    if (dump.inside) dump.inside->at = dump.taken_at;
    if (was_armed) dump.gaps.emplace_back("There can be no GPU core of this process now: an attach disables that.");
  } catch (const Error& error) {
    note_unread_warps(dump, with_remedy(error.what()));
  }
  if (has_stall) turn_back_clock(record->header.pulse, resumed_at);
}

void note_unread_warps(dump::Dump& dump, const std::string& why) {
  dump.gaps.push_back(std::string(unread_warps) + why + ".");
}

bool is_about_warps(const std::string& gap) { return gap.starts_with(unread_warps); }

std::optional<render::NextStep> step_inside(const dump::Dump& dump, const dump::Verdict& verdict,
                                            const std::string& tool, const std::string& dump_path, pid_t pid) {
  const auto has_debugger = [&](pid_t settings_of) { return !find_program("cuda-gdb", settings_of).empty(); };
  // The collector has no variables, but its parent shares those of the program.
  const bool can_debug = has_debugger(getpid()) || has_debugger(getppid()) || (pid != 0 && has_debugger(pid));
  if (dump.inside && dump.inside->approach == dump::Approach::core) {
    if (!can_debug || tool.empty() || dump_path.empty()) return std::nullopt;
    return render::NextStep{tool + " gdb " + render::quoted(dump_path), "opens the core in cuda-gdb"};
  }
  const bool has_failed = std::ranges::any_of(dump.gaps, is_about_warps);
  if (has_failed && !dump.process.recorded && !tool.empty())
    return render::NextStep{tool + " run --gpu-dump core -- COMMAND", "shows the line, and ends the program"};
  const bool is_fault = verdict.kind == dump::Kind::gpu_fault;
  const bool is_wanted = has_failed || verdict.kind == dump::Kind::kernel_stuck;
  if (!is_fault && !(is_wanted && diagnose::concerns_running_kernel(dump, verdict))) return std::nullopt;
  const bool is_coming = dump.trigger == dump::Trigger::stall && !dump.settings.gpu_dump.empty() && !dump.inside;
  if (is_coming && !has_failed) return std::nullopt;
  if (pid != 0 && !is_fault && can_debug && !has_failed && diagnose::what_blocks_attach(dump).empty()) {
    const std::string number = std::to_string(pid);
    if (tool.empty()) return render::NextStep{"cuda-gdb -p " + number, "shows the line that the kernel is on"};
    if (dump.inside) return render::NextStep{tool + " gdb " + number, "opens cuda-gdb on that kernel"};
    return render::NextStep{tool + " dump --gpu " + number, "shows the line each warp is on"};
  }
  if (dump.inside || dump.settings.gpu_dump == "core") return std::nullopt;
  return render::NextStep{"export CUHANG_GPU_DUMP=core", "the next run then shows the line, and ends"};
}

bool is_held_by_debugger(pid_t pid) {
  if (debugger_of(native::read_task_status(pid)) == 0) return false;
  for (const pid_t thread : native::list_tasks(pid)) {
    // A tracer such as strace stops a thread only for a moment.
    const auto usage = native::read_usage(thread);
    const auto status = native::read_task_status(thread);
    if (!status || status->letter != 't') continue;
    record::pause_for(10 * record::millisecond);
    if (native::read_usage(thread) == usage) return true;
  }
  return false;
}

}  // namespace cuhang::cli
