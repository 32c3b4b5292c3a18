#include "collect/compilations.hpp"

#include <sys/stat.h>

#include <thread>

#include "collect/compiler_inputs.hpp"
#include "collect/glimpse.hpp"
#include "collect/native/family.hpp"
#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "record/compilers.hpp"

namespace cuhang::collect {
namespace {

using dump::Compilation;
using dump::Compiler;
using dump::Dump;

constexpr std::size_t most_compilations = 16;
constexpr std::size_t most_steps = 256;

struct Library {
  std::string_view prefix;
  Compiler compiler;
  const char* name;  // For a thread that is in no intercepted call.
};

// The outermost counts: NVIDIA's OpenCL uses the driver's JIT, and NVRTC may use nvJitLink.
constexpr std::array libraries = {
    Library{"libnvrtc", Compiler::nvrtc, "NVRTC"},
    Library{"libnvJitLink", Compiler::nvjitlink, "nvJitLink"},
    Library{"libnvidia-ptxjitcompiler", Compiler::ptx_jit, "PTX JIT"},
    Library{"libnvidia-nvvm", Compiler::ptx_jit, "PTX JIT"},
    Library{"libnvidia-gpucomp", Compiler::ptx_jit, "PTX JIT"},
};

// PoCL compiles each kernel again at its first launch, on a thread of its own. Triton's library also serves launches,
// so only its Python frame proves a compilation.
std::optional<Library> library_of(const dump::Code& code, const dump::Frame& frame) {
  if (frame.file.ends_with("/triton/compiler/compiler.py") && frame.symbol == "compile")
    return Library{"", Compiler::triton, "triton.compile"};
  if (frame.symbol == "pocl_check_kernel_disk_cache") return Library{"", Compiler::opencl, "PoCL"};
  if (frame.symbol == "nvrtcCompileProgram") return libraries.front();
  const std::string module = dump::module_name(code, frame);
  const auto found =
      std::ranges::find_if(libraries, [&](const Library& one) { return module.starts_with(one.prefix); });
  return found == libraries.end() ? std::nullopt : std::optional(*found);
}

std::optional<Library> library_in(const dump::Code& code, const dump::Thread& thread) {
  std::optional<Library> outermost;
  for (const std::size_t frame : thread.stack ? code.stacks[*thread.stack] : dump::Stack{}) {
    if (const auto library = library_of(code, code.frames[frame])) outermost = library;
  }
  return outermost;
}

bool is_compiler_program(const std::string& name) {
  return record::is_cuda_compiler(name) || name == "cc1plus" || name == "cc1";
}

// The one that runs, if a compiler has several.
std::int64_t busiest(const std::vector<dump::Thread>& threads, std::int64_t otherwise) {
  const auto busy = std::ranges::find_if(threads, [](const dump::Thread& thread) {
    return thread.state == "running" && !dump::is_cuhang_thread(thread.name);
  });
  return busy == threads.end() ? otherwise : busy->id;
}

bool is_known(const Dump& dump, std::int64_t pid, std::int64_t thread) {
  return std::ranges::any_of(dump.compilations, [&](const Compilation& known) {
    return known.pid == pid && (known.thread == thread || known.compiler == Compiler::program);
  });
}

// A compiler's idle workers are in its library too.
void add_threads(Dump& dump, const std::vector<dump::Thread>& threads, std::int64_t pid) {
  for (const dump::Thread& thread : threads) {
    const auto library = is_known(dump, pid, thread.id) ? std::nullopt : library_in(dump.code, thread);
    const dump::Call* call = dump::innermost_call(thread);
    if (!library ||
        (call == nullptr && library->compiler != Compiler::triton && thread.motion == dump::Motion::blocked))
      continue;
    Compilation& found = dump.compilations.emplace_back(Compilation{library->compiler, library->name, pid, thread.id});
    if (call == nullptr || library->compiler == Compiler::triton) continue;
    found.name = call->name;
    found.began_at = call->began_at;
    if (dump::is_opencl_call(*call)) found.compiler = Compiler::opencl;
  }
}

void add_program(Dump& dump, const std::string& name, std::int64_t pid, const std::vector<dump::Thread>& threads) {
  const double age = native::age_of(static_cast<pid_t>(pid));
  dump.compilations.push_back({Compiler::program, name, pid, busiest(threads, pid), dump.taken_at - age});
}

void find_compilations(Dump& dump) {
  const dump::Process& process = dump.process;
  if (!process.recorded && is_compiler_program(process.name))
    add_program(dump, process.name, process.pid, dump.threads);
  for (Compilation& own : dump.compilations) {
    if (own.compiler == Compiler::program) own.thread = busiest(dump.threads, own.thread);
  }
  add_threads(dump, dump.threads, process.pid);
  for (const dump::Child& child : dump.children) {
    if (child.ending.empty() && is_compiler_program(child.name))
      add_program(dump, child.name, child.pid, child.threads);
    add_threads(dump, child.threads, child.pid);
  }
  dump.compilations.resize(std::min(dump.compilations.size(), most_compilations));
}

Compilation of_call(const record::Record& record, const dump::Thread& thread, std::int64_t pid) {
  const std::string& name = thread.call->name;
  const Compiler compiler = name.find("nvrtc") != std::string::npos ? Compiler::nvrtc
                            : dump::is_opencl_call(*thread.call)    ? Compiler::opencl
                                                                    : Compiler::nvjitlink;
  Compilation compilation{compiler, name, pid, thread.id, thread.call->began_at};
  const auto noted = std::ranges::find(record.compilations, thread.id, &record::Compilation::thread);
  if (noted == record.compilations.end()) return compilation;
  if (noted->input.bytes != 0)
    compilation.input = {text_in(noted->input.name), "", noted->input.bytes, hash_text(noted->input.hash)};
  for (const std::string_view option : native::split({noted->options.data(), noted->options.size()}, '\0')) {
    if (!option.empty()) compilation.options.emplace_back(option);
  }
  return compilation;
}

// The shell that nvcc puts between itself and a stage says nothing.
std::vector<std::string> starters_of(pid_t pid) {
  constexpr std::size_t most = 3;
  std::vector<std::string> starters;
  for (const pid_t ancestor : native::ancestors_of(pid)) {
    const std::string name = native::read_task_name(ancestor);
    if (name == "cuhang" || starters.size() == most) break;
    if (name != "sh") starters.push_back(name + " (pid " + std::to_string(ancestor) + ")");
  }
  return starters;
}

// What nvcc has just linked is younger than nvcc's process. That also holds when --run comes from a file or a variable.
// The option tells of a program that has gone on to exec another.
bool runs_its_program(pid_t pid, const std::vector<dump::Child>& steps) {
  const double now = to_seconds(record::read_clock(CLOCK_REALTIME));
  const double began = now - native::age_of(pid);
  const auto is_just_linked = [&](const dump::Child& step) {
    struct stat file {};
    if (stat(native::proc_path(static_cast<pid_t>(step.pid), "exe").c_str(), &file) != 0) return false;
    const double linked = static_cast<double>(file.st_mtim.tv_sec) + to_seconds(file.st_mtim.tv_nsec);
    return linked > began && linked < now;
  };
  const auto is_run_option = [](const std::string& word) { return word == "--run" || word == "-run"; };
  return std::ranges::any_of(steps, is_just_linked) ||
         (!steps.empty() && std::ranges::any_of(native::command_of(pid), is_run_option) &&
          std::ranges::none_of(steps, is_compiler_program, &dump::Child::name));
}

}  // namespace

void read_compilations(const record::Record& record, Dump& dump) {
  const std::int64_t pid = dump.process.pid;
  if (record.header.is_compiler && !dump.process.exiting && !dump.process.command.empty())
    dump.compilations.push_back({Compiler::program, dump::file_name(dump.process.command.front()), pid, pid, 0.0});
  for (const dump::Thread& thread : dump.threads) {
    if (thread.call && thread.call->action == dump::Action::compile)
      dump.compilations.push_back(of_call(record, thread, pid));
  }
}

void leave_to_steps(Dump& dump, pid_t pid) {
  if (dump.compilations.empty() || dump.compilations.front().name != "nvcc") return;
  std::vector<dump::Child> steps = native::list_descendants(pid, most_steps);
  if (steps.empty()) {  // It may be between two.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    steps = native::list_descendants(pid, most_steps);
  }
  if (std::ranges::any_of(steps, record::is_cuda_compiler, &dump::Child::name) || runs_its_program(pid, steps))
    return dump.compilations.clear();
  if (!steps.empty())
    dump.compilations.front().began_at = dump.taken_at - native::age_of(static_cast<pid_t>(steps.front().pid));
}

void add_compilations(Dump& dump, pid_t pid, const Naming& naming) {
  if (pid == 0) return;
  if (record::is_cuda_compiler(dump.process.name)) dump.process.started_by = starters_of(pid);
  find_compilations(dump);
  const auto owner_of = [&](const Compilation& one) {
    return one.pid == dump.process.pid ? pid : static_cast<pid_t>(one.pid);
  };
  std::erase_if(dump.compilations, [&](const Compilation& one) {
    return one.name == "nvcc" && runs_its_program(owner_of(one), native::list_descendants(owner_of(one), most_steps));
  });
  std::vector<Worker> workers;
  for (Compilation& compilation : dump.compilations) {
    const pid_t owner = owner_of(compilation);
    const dump::Thread* thread = owner == pid ? dump::find_thread(dump, compilation.thread) : nullptr;
    if (compilation.compiler == Compiler::program) describe_command(compilation, owner);
    if (compilation.compiler == Compiler::ptx_jit && thread != nullptr) describe_jit(compilation, dump, *thread, pid);
    workers.push_back({owner, &compilation});
  }
  if (!dump.crash) take_glimpses(workers, dump.taken_at, naming);
}

}  // namespace cuhang::collect
