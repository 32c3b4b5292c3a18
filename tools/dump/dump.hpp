// A dump: the evidence about one process at one moment, as plain data.
// Times are seconds since the process's record began. docs/dump.schema.json describes the JSON form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dump/code.hpp"
#include "dump/compilers.hpp"
#include "dump/machine.hpp"
#include "dump/ranks.hpp"
#include "dump/warps.hpp"
#include "dump/work.hpp"

namespace cuhang::dump {

inline constexpr int schema_version = 1;

// From several looks at a thread. `polling`: it keeps waking and going back to sleep in one place.
enum class Motion { unknown, blocked, polling, spinning, moving };

// What a thread sleeps on.
struct Lock {
  std::string kind;                   // mutex, file lock, or futex for anything else built on one.
  std::string name;                   // Its variable, its file or its address.
  std::optional<std::int64_t> owner;  // The thread that holds a mutex, or the process that holds a file lock.
};

// One of Python's.
struct Exception {
  std::string type;
  std::string message;
  bool unhandled = false;  // It ended the program, which has yet to exit. Otherwise the thread is handling it.
  std::optional<std::size_t> stack;
};

struct Thread {
  std::int64_t id = 0;
  std::string name;
  std::string state;         // As the kernel words it: running, sleeping, disk sleep, stopped...
  std::string wait_channel;  // The kernel function it sleeps in.
  std::string system_call;
  std::string file;  // What that system call works on.
  std::optional<Lock> lock;
  Motion motion = Motion::unknown;
  std::optional<std::size_t> stack;
  std::string stack_method;  // ptrace, proc, signal, record or python; empty with no stack.
  std::string stack_note;    // Why it was not ptrace, or why the stack is missing or cut short.
  bool holds_gil = false;
  bool waits_for_gil = false;
  std::vector<std::string> ranges;
  std::optional<Call> call;        // In flight: the outermost intercepted call.
  std::optional<Call> inner_call;  // In flight: the driver call that a runtime call made.
  std::vector<Call> recent_calls;  // Oldest first.
  std::optional<Exception> exception;
};

struct Gpu {
  int index = 0;
  std::string name;
  std::string uuid;
  std::string pci_bus;
  std::string compute_capability;
  int multiprocessors = 0;
  std::uint64_t total_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t allocations = 0;
};

struct Driver {
  std::string cuda_version;
  std::string library;
  std::string kernel_module;
};

enum class ProcessState { running, stopped, ended };

// What a process has used since it started.
struct Usage {
  double at = 0;
  double cpu_seconds = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
};

struct Process {
  std::int64_t pid = 0;
  std::string name;
  std::vector<std::string> command;
  std::string host;
  std::string system;
  std::string python;  // The interpreter's version.
  ProcessState state = ProcessState::running;
  std::string test;  // The pytest test that it is running.
  bool exiting = false;
  bool recorded = false;  // False without the library, or before the first intercepted call.
  std::string record_began;
  double resumed_at = 0;                // When it last came back from being stopped or frozen.
  double active_at = 0;                 // When work was last queued or finished, or a section began or ended.
  double worked_at = 0;                 // When a kernel, copy or the like was last seen to finish.
  std::vector<Usage> usage;             // At several looks during this stall, oldest first.
  std::vector<std::string> started_by;  // For one of CUDA's compilers: its parent, that one's parent, and so on.
  std::string step;                     // The label that the program has given itself.
  std::optional<double> step_began_at;
  std::optional<double> allowed_until;  // By a section that it has open.
};

// A descendant of the process.
struct Child {
  std::int64_t pid = 0;
  std::int64_t parent = 0;
  std::string name;
  ProcessState state = ProcessState::running;
  std::string ending;  // How one that nobody has waited for ended.
  std::vector<Thread> threads;
};

// A stream capture that has begun and not ended.
struct Capture {
  std::int64_t thread = 0;
  std::optional<std::size_t> stack;
  double began_at = 0;
  double added_at = 0;
  std::uint64_t operations = 0;
  std::string last;              // The last kernel captured, or else the last call.
  std::string launched_outside;  // A kernel that the same thread launched meanwhile on a stream outside the capture.
};

// Of a kernel on its GPU.
struct Limits {
  std::int64_t threads_per_block = 0;
  std::int64_t registers = 0;  // Of each thread.
  std::int64_t static_shared_bytes = 0;
  std::int64_t dynamic_shared_bytes = 0;
  std::int64_t gpu_shared_bytes = 0;  // The most that a block can be allowed.
};

// A call that failed in a way that loses work. Repeats stand once.
struct Failure {
  Call call;  // Nameless if a marker met the error first.
  std::string outer_call;
  std::int64_t thread = 0;
  std::optional<std::size_t> stack;
  int device = 0;
  std::optional<Launch> launch;
  std::optional<Limits> limits;
  std::vector<std::string> architectures;  // That the code was compiled for: sm_75, compute_75.
};

struct Settings {
  double timeout = 0;
  std::optional<double> kill_after;
  std::optional<double> idle_timeout;
  std::vector<std::string> ignore_kernels;
  std::map<std::string, std::string> environment;
  std::string gpu_dump;  // attach or core; empty if it is off.
};

struct Counts {
  std::uint64_t kernel_launches = 0;
  std::uint64_t unmarked_operations = 0;
  std::uint64_t dropped_operations = 0;
  std::uint64_t dropped_threads = 0;
  std::uint64_t unlisted_stream_calls = 0;
  std::uint64_t dropped_names = 0;
  std::uint64_t streams_created = 0;
  std::uint64_t forks = 0;  // Since CUDA started.
};

// `stall` covers CUHANG_IDLE_TIMEOUT too. `interrupt` is Ctrl-C, or the end of a process that was waiting.
// `peer`: another process of its job has stalled.
enum class Trigger { stall, request, interrupt, failure, peer };

struct Dump {
  std::string cuhang_version;
  Trigger trigger = Trigger::stall;
  std::string taken;  // UTC, ISO 8601.
  double taken_at = 0;
  std::optional<double> recovered_at;  // The rest of the dump still describes the stall.
  Process process;
  std::optional<Job> job;
  Settings settings;
  Driver driver;
  std::optional<Machine> machine;
  std::vector<Gpu> gpus;
  std::vector<Thread> threads;
  std::vector<Stream> streams;
  std::vector<Graph> graphs;
  std::vector<Communicator> communicators;
  std::vector<Capture> captures;
  std::vector<Failure> failures;
  std::vector<Child> children;
  std::vector<Compilation> compilations;
  std::optional<Crash> crash;
  std::optional<Inside> inside;
  Counts counts;
  std::vector<std::string> gaps;  // What could not be collected, and why.
  Code code;
};

}  // namespace cuhang::dump
