#include "collect/native/threads.hpp"

#include <optional>
#include <string>
#include <utility>

#include "collect/native/files.hpp"
#include "collect/native/locks.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/memory.hpp"
#include "collect/native/sample.hpp"
#include "collect/native/system_call.hpp"
#include "collect/native/tasks.hpp"
#include "collect/native/tracer.hpp"
#include "collect/native/unwinder.hpp"

namespace cuhang::collect::native {
namespace {

std::string read_wait_channel(pid_t tid) {
  std::string name = read_proc_file(task_path(tid, "wchan"));
  if (name == "0") name.clear();
  return name;
}

std::optional<ThreadSnapshot> describe_thread(pid_t tid, const Memory& memory) {
  const auto status = read_task_status(tid);
  if (!status) return std::nullopt;
  dump::Thread thread{.id = status->own_id,
                      .name = read_task_name(tid),
                      .state = status->state,
                      .wait_channel = read_wait_channel(tid)};
  if (const auto entry = read_kernel_entry(tid); entry && !status->ended()) {
    const KernelEntry call = as_first_made(*entry, thread.wait_channel);
    thread.system_call = system_call_name(call);
    thread.file = system_call_file(call, tid, memory);
    thread.lock = awaited_lock(call, tid, memory);
  }
  return ThreadSnapshot{.thread = std::move(thread), .proc_tid = tid};
}

void add_note(dump::Thread& thread, const std::string& note) {
  if (!thread.stack_note.empty()) thread.stack_note += "; ";
  thread.stack_note += note;
}

std::optional<Sample> choose_sample(ThreadSnapshot& snapshot, Trace trace, const Sampler& sampler) {
  dump::Thread& thread = snapshot.thread;
  if (trace.sample) {
    thread.stack_method = "ptrace";
    return std::move(trace.sample);
  }
  add_note(thread, trace.obstacle);
  auto sample = sampler.sample_blocked(snapshot.proc_tid);
  if (sample) {
    thread.stack_method = "proc";
  } else if (thread.state == "running" && read_task_status(snapshot.proc_tid)) {
    add_note(thread, "/proc shows no stack for a running thread");
  }
  return sample;
}

void add_backtrace(ThreadSnapshot& snapshot, const Backtrace& backtrace, const std::vector<LoadedModule>& modules) {
  for (const MachineFrame& frame : backtrace.frames) {
    snapshot.addresses.push_back(locate(frame.address, modules));
    snapshot.stack_pointers.push_back(frame.stack_pointer);
  }
  for (const std::string& note : backtrace.notes) add_note(snapshot.thread, note);
}

void name_mutexes(std::vector<ThreadSnapshot>& snapshots, pid_t pid, const std::vector<Mapping>& mappings,
                  const std::vector<LoadedModule>& modules) {
  std::map<std::string, std::string> names;
  for (ThreadSnapshot& snapshot : snapshots) {
    auto& lock = snapshot.thread.lock;
    if (!lock || lock->kind != "mutex") continue;
    const auto [known, added] = names.try_emplace(lock->name);
    if (added) known->second = mutex_name(lock->name, pid, mappings, modules);
    lock->name = known->second;
  }
}

}  // namespace

Address locate(std::uint64_t address, const std::vector<LoadedModule>& modules) {
  const LoadedModule* module = find_containing(modules, address);
  if (module == nullptr) return {.offset = address};
  return {module->path, module->build_id, address - module->bias};
}

std::vector<ThreadSnapshot> describe_threads(pid_t pid) {
  const Memory memory(pid);
  std::vector<ThreadSnapshot> snapshots;
  for (const pid_t tid : list_tasks(pid)) {
    if (auto snapshot = describe_thread(tid, memory)) snapshots.push_back(std::move(*snapshot));
  }
  return snapshots;
}

std::vector<ThreadSnapshot> snapshot_threads(pid_t pid) {
  // All states come first: stopping one thread can wake the others, and changes what /proc says of that one.
  std::vector<ThreadSnapshot> snapshots = describe_threads(pid);
  std::vector<pid_t> tids(snapshots.size());
  std::ranges::transform(snapshots, tids.begin(), &ThreadSnapshot::proc_tid);

  const Memory memory(pid);
  const auto mappings = read_mappings(pid);
  const Sampler sampler(memory, mappings);
  auto traces = trace_threads(tids, sampler, reason_to_leave_alone);

  const auto modules = find_modules(mappings, memory);
  Unwinder unwinder(memory, mappings, modules);
  for (ThreadSnapshot& snapshot : snapshots) {
    auto sample = choose_sample(snapshot, std::move(traces[snapshot.proc_tid]), sampler);
    if (!sample) continue;
    snapshot.thread_pointer = sample->registers.thread_pointer;
    add_backtrace(snapshot, unwinder.unwind(std::move(*sample)), modules);
  }
  name_mutexes(snapshots, pid, mappings, modules);
  return snapshots;
}

struct Glancer::Layout {
  explicit Layout(pid_t pid) : memory(pid), mappings(read_mappings(pid)) {}

  Memory memory;
  std::vector<Mapping> mappings;
  std::vector<LoadedModule> modules = find_modules(mappings, memory);
  Sampler sampler{memory, mappings};
  Unwinder unwinder{memory, mappings, modules};
};

Glancer::Glancer(pid_t pid) : layout_(std::make_unique<Layout>(pid)) {}

Glancer::~Glancer() = default;

std::vector<ThreadSnapshot> Glancer::glance(const std::vector<pid_t>& tids) {
  std::vector<ThreadSnapshot> snapshots;
  const auto add = [&](pid_t tid, Sample sample, const char* method) {
    const auto status = read_task_status(tid);
    if (!status) return;
    snapshots.push_back({.thread = {.id = status->own_id, .stack_method = method},
                         .proc_tid = tid,
                         .thread_pointer = sample.registers.thread_pointer});
    add_backtrace(snapshots.back(), layout_->unwinder.unwind(std::move(sample)), layout_->modules);
  };
  std::vector<pid_t> running;
  for (const pid_t tid : tids) {
    auto sample = read_kernel_entry(tid) ? layout_->sampler.sample_blocked(tid) : std::nullopt;
    sample ? add(tid, std::move(*sample), "proc") : running.push_back(tid);
  }
  for (auto& [tid, trace] : trace_threads(running, layout_->sampler, reason_to_leave_alone)) {
    if (trace.sample) add(tid, std::move(*trace.sample), "ptrace");
  }
  return snapshots;
}

}  // namespace cuhang::collect::native
