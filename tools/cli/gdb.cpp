// `cuhang gdb`, and the `cuhang` command inside a debugger. That command needs no Python: it pipes to this program.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "cli/attaching.hpp"
#include "cli/gpu_core.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/subject.hpp"
#include "cli/taking.hpp"
#include "cli/visit.hpp"
#include "collect/gpu/core_file.hpp"
#include "collect/native/process.hpp"
#include "collect/native/tasks.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/warps.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;
namespace native = collect::native;
using Words = std::vector<std::string>;

// A debugger's command line has no quoting that holds for every name, so any but a plain one is given by a descriptor.
std::string plain_name(const fs::path& path, std::vector<native::Descriptor>& held) {
  if (std::string name = fs::absolute(path); render::quoted(name) == name) return name;
  if (!held.emplace_back(native::open_regular_file(path))) fail_with_errno("cannot open " + path.string());
  return native::path_of(held.back());
}

std::string definition(const std::string& body) {
  return "define cuhang\n  " + body +
         "\nend\ndocument cuhang\nPrint cuhang's verdict, and the work that waits in each stream.\nend\n";
}

std::string asking_about_inferior(const std::string& tool) {
  return "pipe info inferiors | " + tool + " gdb --inferior";
}

std::string index_text(const std::array<std::uint32_t, 3>& index) {
  return "(" + std::to_string(index[0]) + "," + std::to_string(index[1]) + "," + std::to_string(index[2]) + ")";
}

// Of several candidates, the first.
bool is_blamed(const dump::RunningKernel& kernel, const dump::Verdict& verdict) {
  const std::string name = dump::short_name(kernel.name);
  return verdict.culprit == name || verdict.culprit.starts_with(name + " or ");
}

// The thread of the blamed kernel that says most. Empty if no warp of it was seen.
std::string kernel_focus(const dump::Dump& dump, const dump::Verdict& verdict) {
  if (!dump.inside) return "";
  for (const dump::RunningKernel& kernel : dump.inside->kernels) {
    const dump::WarpGroup* group = dump::telling_group(kernel);
    if (group == nullptr || group->warps == 0 || !is_blamed(kernel, verdict)) continue;
    return "cuda device " + std::to_string(kernel.device) + " grid " + std::to_string(kernel.grid_id) + " block " +
           index_text(group->block) + " thread " + index_text(group->thread);
  }
  return "";
}

// A debugger that attaches numbers the threads in the order of /proc.
std::string thread_focus(pid_t pid, const dump::Verdict& verdict) {
  const std::vector<pid_t> threads = native::list_tasks(pid);
  const auto is_waiter = [&](pid_t thread) {
    const auto status = native::read_task_status(thread);
    return status && !verdict.waiters.empty() && status->own_id == verdict.waiters.front().thread;
  };
  const auto found = std::ranges::find_if(threads, is_waiter);
  return "thread " + std::to_string(found == threads.end() ? 1 : found - threads.begin() + 1);
}

int run_debugger(Words command, const std::string& script, const Words& users_words) {
  const native::Descriptor file(memfd_create("cuhang.gdb", MFD_CLOEXEC));
  if (!file || write(file.get(), script.data(), script.size()) < 0)
    fail_with_errno("cannot write the debugger's script");
  command.insert(command.begin() + 1, {"-q", "-ix", native::path_of(file)});
  command.insert(command.end(), users_words.begin(), users_words.end());
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  // Ctrl-C is meant for the debugger. Unlike SIG_IGN, a handler does not pass to it.
  for (const int signal : {SIGINT, SIGQUIT}) std::signal(signal, [](int) {});
  std::signal(SIGCHLD, SIG_DFL);
  pid_t debugger = 0;
  if (const int failure = posix_spawn(&debugger, arguments[0], nullptr, nullptr, arguments.data(), environ))
    fail_with_errno("cannot start " + command.front(), failure);
  int status = 0;
  waitpid(debugger, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void show_briefly(const dump::Dump& dump, const dump::Verdict& verdict) {
  print_page(render::report(dump, verdict, render::Detail::brief, {}));
}

int debug_process(pid_t pid, const Words& users_words) {
  if (native::has_ended(pid)) throw Error("there is no process " + std::to_string(pid));
  pid = process_meant_by(pid);
  Taken taken = take_live(pid, dump::Trigger::request);
  record::Record* record = taken.record ? &taken.record->live() : nullptr;
  const Visit visit(record, pid);
  const std::string obstacle = why_not_attach(taken.dump, pid);
  const bool would_block = !diagnose::what_blocks_attach(taken.dump).empty();
  const std::string cuda_debugger = would_block ? "" : find_program("cuda-gdb", getpid());
  const std::string debugger = cuda_debugger.empty() ? find_program("gdb", getpid()) : cuda_debugger;
  if (debugger.empty() && would_block) throw Error(obstacle + "; install gdb, or run it with CUHANG_GPU_DUMP=core");
  if (debugger.empty()) throw Error("neither cuda-gdb nor gdb is on PATH; cuda-gdb comes with the CUDA Toolkit");
  if (record == nullptr || diagnose::concerns_running_kernel(taken.dump, diagnose::diagnose(taken.dump)))
    add_warps_by_attach(taken.dump, pid, record, getpid());
  const dump::Verdict verdict = diagnose::diagnose(taken.dump);
  show_briefly(taken.dump, verdict);
  const std::string focus = verdict.kind == dump::Kind::kernel_stuck ? kernel_focus(taken.dump, verdict) : "";
  const std::string body = asking_about_inferior(native::proc_path(getpid(), "exe"));
  return run_debugger({debugger, "-p", std::to_string(pid), "-ex", focus.empty() ? thread_focus(pid, verdict) : focus},
                      definition(verdict.state == dump::State::stuck ? body + " --was-stuck" : body), users_words);
}

// A dump's folder may have been moved, with the core in it.
fs::path core_of(const dump::Inside& inside, const fs::path& dump_path) {
  for (fs::path place : {dump_path.parent_path() / fs::path(inside.core).filename(), fs::path(inside.core)}) {
    if (collect::gpu::looks_like_core(place)) return place;
  }
  throw Error("the dump's core, " + inside.core + ", is gone; cuhang show still has what was read from it");
}

bool is_still_running(const dump::Process& process) {
  const auto record = native::has_ended(static_cast<pid_t>(process.pid))
                          ? std::nullopt
                          : collect::RecordMapping::of_live(static_cast<pid_t>(process.pid));
  return record && read_live(*record).dump.process.record_began == process.record_began;
}

int debug_file(const fs::path& path, const Words& users_words) {
  const bool is_core = collect::gpu::looks_like_core(path);
  const dump::Dump dump = is_core ? dump_of_core(path) : dump::load(path);
  if (!dump.inside || dump.inside->core.empty()) {
    if (is_still_running(dump.process)) return debug_process(static_cast<pid_t>(dump.process.pid), users_words);
    throw Error(path.string() +
                " has no GPU core, and its process is not running here; CUHANG_GPU_DUMP=core takes one");
  }
  const std::string debugger = find_program("cuda-gdb", getpid());
  if (debugger.empty()) throw Error("cuda-gdb is not on PATH; cuhang show reads a core without it");
  std::vector<native::Descriptor> held;
  Words command{debugger, "-ex", "target cudacore " + plain_name(core_of(*dump.inside, path), held)};
  const dump::Verdict verdict = diagnose::diagnose(dump);
  if (const std::string focus = kernel_focus(dump, verdict); !focus.empty())
    command.insert(command.end(), {"-ex", focus});
  show_briefly(dump, verdict);
  return run_debugger(command,
                      definition("shell " + native::proc_path(getpid(), "exe") + " show " + plain_name(path, held)),
                      users_words);
}

// "* 1    process 4121      1 (native)   /path".
pid_t selected_inferior() {
  for (std::string line; std::getline(std::cin, line);) {
    const std::size_t at = line.find(" process ");
    if (!line.starts_with('*') || at == std::string::npos) continue;
    const auto pid = static_cast<pid_t>(std::strtol(&line[at + sizeof " process"], nullptr, 10));
    if (const auto status = native::read_task_status(pid); status && status->tracer != 0) return pid;
  }
  throw Error("the debugger has no live process on this machine; run the program, or attach to it");
}

}  // namespace

int debug(const std::string& target, const std::vector<std::string>& users_words) {
  const auto pid = native::parse_number(target, 10);
  if (pid && (*pid == 0 || *pid > 1 << 22)) throw Error("there is no process " + target);
  return pid ? debug_process(static_cast<pid_t>(*pid), users_words) : debug_file(target, users_words);
}

int print_debugger_script() {
  const std::string tool = fs::read_symlink("/proc/self/exe");
  if (tool.find_first_of("$\n") != std::string::npos)
    throw Error("a debugger's command cannot hold the path " + tool + "; move cuhang elsewhere");
  print(definition(asking_about_inferior(render::quoted(tool))));
  return 0;
}

int report_to_debugger(bool was_stuck) {
  Taken taken = take_live(selected_inferior(), dump::Trigger::request);
  // The debugger's attach has restarted the clock, which does not end a stall.
  if (was_stuck || (taken.record && record::load(taken.record->live().header.requests.followed_at) != 0))
    taken.dump.process.resumed_at = 0;
  print_page(render::report(taken.dump, diagnose::diagnose(taken.dump), render::Detail::queues, {}));
  return 0;
}

}  // namespace cuhang::cli
