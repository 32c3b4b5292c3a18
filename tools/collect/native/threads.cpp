#include "collect/native/threads.hpp"

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <utility>

#include "collect/native/attendant.hpp"
#include "collect/native/files.hpp"
#include "collect/native/locks.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/memory.hpp"
#include "collect/native/sample.hpp"
#include "collect/native/system_call.hpp"
#include "collect/native/tasks.hpp"
#include "collect/native/tracer.hpp"
#include "collect/native/unwinder.hpp"
#include "record/clock.hpp"

namespace cuhang::collect::native {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A thread that is to be paused by a signal needs a processor first.
constexpr auto time_for_thread = 1s;
constexpr auto time_for_signals = 5s;

std::string read_wait_channel(pid_t tid) {
  std::string name = read_guarded(tid, record::Favour::Kind::wait_channel);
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

// Empty if that may yet change.
std::string obstacle_without_ptrace(pid_t tid) {
  const auto status = read_task_status(tid);
  if (!status || status->ended()) return "the thread has ended";
  if (status->letter != 'R')
    return read_guarded(tid, record::Favour::Kind::syscall).empty() ? "/proc does not show where it sleeps" : "";
  if (Attendant::of(tid) == nullptr) return "/proc shows no stack for a running thread";
  // So does one that has yet to leave the handler of its last pause.
  const auto admits_signal = [&] {
    const auto now = read_task_status(tid);
    return !now || !now->blocks(SIGURG);
  };
  return record::wait_until(admits_signal, 100 * record::millisecond)
             ? ""
             : "it blocks SIGURG, the only other way to pause it";
}

// A thread may pass between running and sleeping, and each has its own way.
std::optional<Sample> sample_without_ptrace(ThreadSnapshot& snapshot, const Sampler& sampler,
                                            Clock::time_point deadline) {
  constexpr int most_rounds = 10;
  const auto by = [&](const char* method, std::optional<Sample> sample) {
    snapshot.thread.stack_method = method;
    return sample;
  };
  std::string obstacle;
  for (int round = 0; round < most_rounds && obstacle.empty(); ++round) {
    if (auto sample = sampler.sample_blocked(snapshot.proc_tid)) return by("proc", std::move(sample));
    if (Clock::now() > deadline) break;
    if (auto sample = sampler.sample_running(snapshot.proc_tid)) return by("signal", std::move(sample));
    obstacle = obstacle_without_ptrace(snapshot.proc_tid);
  }
  const auto status = read_task_status(snapshot.proc_tid);
  if (status && !status->ended())
    add_note(snapshot.thread,
             obstacle.empty() ? "SIGURG, the only other way to pause it, is in use or did not reach it" : obstacle);
  return std::nullopt;
}

std::optional<Sample> choose_sample(ThreadSnapshot& snapshot, Trace trace, const Sampler& sampler,
                                    Clock::time_point deadline) {
  if (trace.sample) {
    snapshot.thread.stack_method = "ptrace";
    return std::move(trace.sample);
  }
  add_note(snapshot.thread, trace.obstacle);
  return sample_without_ptrace(snapshot, sampler, std::min(deadline, Clock::now() + time_for_thread));
}

void add_backtrace(ThreadSnapshot& snapshot, const Backtrace& backtrace, const std::vector<LoadedModule>& modules) {
  for (const MachineFrame& frame : backtrace.frames) {
    snapshot.addresses.push_back(locate(frame.address, modules));
    snapshot.stack_pointers.push_back(frame.stack_pointer);
  }
  snapshot.is_cut_short = !backtrace.is_complete;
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
  const auto deadline = Clock::now() + time_for_signals;
  for (ThreadSnapshot& snapshot : snapshots) {
    auto sample = choose_sample(snapshot, std::move(traces[snapshot.proc_tid]), sampler, deadline);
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
    if (trace.sample) {
      add(tid, std::move(*trace.sample), "ptrace");
    } else if (auto sample = layout_->sampler.sample_running(tid)) {
      add(tid, std::move(*sample), "signal");
    }
  }
  return snapshots;
}

}  // namespace cuhang::collect::native
