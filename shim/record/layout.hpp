// The record: what the shim writes into shared memory and the collector reads.
// It holds indices, never pointers. A hash of its headers tells readers whether they share the layout.
// Nor does it hold a bool, in which a scribbled byte would be undefined behaviour.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "record/clock.hpp"
#include "record/guidance.hpp"
#include "record/kinds.hpp"
#include "record/ranks.hpp"
#include "record/refs.hpp"
#include "record/shared.hpp"
#include "record/visits.hpp"

namespace cuhang::record {

inline constexpr std::string_view directory = "/dev/shm";
inline constexpr std::string_view name_prefix = "cuhang-";  // Then the pid, a dash and a unique suffix.
inline constexpr std::uint64_t magic = 0x31'67'6e'61'68'75'63;
inline constexpr int collector_descriptor = 3;  // Where the shim hands the record to its collector.
// Beside the library, where the executable that it carries may not run.
inline constexpr std::array<std::string_view, 3> collector_places = {"/cuhang", "/../bin/cuhang", "/../../bin/cuhang"};

inline constexpr std::size_t max_gpus = 32;
inline constexpr std::size_t max_threads = 320;
inline constexpr std::size_t max_streams = 1400;
inline constexpr std::size_t max_operations = 4096;
inline constexpr std::size_t max_captures = 8;
inline constexpr std::size_t max_graph_nodes = 8192;
inline constexpr std::size_t max_failures = 16;
inline constexpr std::size_t max_compilations = 8;
inline constexpr std::size_t calls_per_thread = 9;
inline constexpr std::size_t finished_per_stream = 8;  // How many finished operations stay, while there is room.

inline constexpr std::size_t granule = 16;
inline constexpr std::size_t store_granules = 34 * 1024;
inline constexpr std::size_t most_links = 16;
constexpr std::size_t granule_of(Ref ref) { return ref & 0xffffU; }

// Heads each entry of the store. `links` refs follow, then the content:
//   text     the characters
//   module   a length byte, the build id, the path
//   kernel   a History, the mangled name
//   frames   links to the outer frames and to a module per frame; a 32-bit offset per frame, innermost first
//   python   links to the outer frame, the file and the function; a PythonLine
//   range    a link to the enclosing range; the label
//   list     links to the rest of the list and to its first items
//   graph    links to the lists of its nodes and its exchanges, and to its two sites; a Graph
//   node     a link to its kernel, or else to a text; a GraphNode
//   exchange links to its two sites; a CapturedExchange
struct Entry {
  Ref self;  // Differs from the ref that led here once the entry has been overwritten.
  std::uint16_t content_size;
  std::uint16_t links;
};

struct History {
  std::uint64_t launches;
  Nanoseconds longest;  // An upper bound on its runs that lasted from one look at the markers to the next.
};

struct PythonLine {
  std::uint32_t line;
  std::uint32_t entry;
};

// The arguments of a driver call that launches a kernel.
struct Geometry {
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;

  bool operator==(const Geometry&) const = default;
};

struct Graph {
  std::uint32_t unlisted_nodes;
  std::uint32_t captured;
};

struct GraphNode {
  Geometry geometry;
  Action action;
  std::uint8_t depth;
  std::uint8_t updated;
  std::uint8_t disabled;
};

// What the cells of a graph's launch hold.
struct ReplayCells {
  std::array<std::uint64_t, 2> arguments;
  std::uint64_t number;
  std::uint64_t graph;
};

// What the cells of such a call hold.
struct LaunchCells {
  Geometry geometry;
  std::uint32_t blocks_that_fit;  // Zero until asked.
  std::uint64_t handle;
};

struct Invocation {
  std::uint16_t type;   // A line of Record::call_types, from 1.
  std::uint16_t outer;  // The type of the runtime call that made this one.
  Ref kernel;
  Nanoseconds began_at;
  std::array<std::uint32_t, 12> cells;  // The first arguments, packed in the order of the type's parameters.
};

struct Call {
  std::uint32_t version;
  std::int32_t result;
  Invocation invocation;
  Nanoseconds ended_at;  // Zero while in flight.
  Position waits_for;
  std::uint16_t context;  // Set if it waits for a whole context.
  std::uint16_t kernel_has_run;
  std::uint32_t repeats;
};

struct alignas(64) Thread {
  std::int32_t id;  // Zero for a free slot.
  Ref range;
  std::uint32_t next_call;  // The index in `calls` of the call in flight, or of the next one.
  Ref site;                 // Of the call in flight, if it is one that can wait for the GPU.
  Ref python_site;
  Call inner;  // The driver call that a runtime call makes.
  std::array<Call, calls_per_thread> calls;
};

// The kernel's small arguments. Two bits of `sizes` for each of its first 32: left out, 2, 4 or 8 bytes.
struct Scalars {
  std::uint64_t sizes;
  std::array<std::byte, 64> bytes;
};

constexpr std::size_t scalar_size(std::uint64_t code) { return (1U << code % 4) & ~1U; }

struct alignas(64) Operation {
  std::uint32_t version;
  std::int32_t thread;
  Position position;  // No position in a free slot.
  Invocation invocation;
  Position waits_for;
  std::uint64_t legacy_sequence : 48;
  std::uint64_t legacy_unmarked : 16;
  Ref site;
  Ref python_site;
  Ref range;
  std::uint16_t blurred;       // How many operations before it no marker tells it apart from.
  std::uint8_t legacy_racing;  // Its greatest value stands for any number.
  std::uint8_t has_start_marker : 1;
  std::uint8_t borrows_python_site : 1;  // Its thread ran no Python, and this is where another last did.
  std::uint8_t event_raced : 1;
  std::uint32_t graph_edition;  // Zero unless it launches a graph that the recorder knows.
  Ref graph;                    // Once that launch has stood still or faulted.
  Scalars scalars;
};

struct Poll {
  std::int32_t thread;
  std::uint16_t type;
  std::uint16_t of_stream;  // It asks about the stream itself, and not about an event.
  std::uint64_t sequence;
  Nanoseconds first_at;
  Nanoseconds last_at;
};

struct alignas(64) Stream {
  std::uint32_t id;  // Zero for a free slot.
  std::uint16_t context;
  StreamKind kind;
  std::uint8_t device : 6;
  std::uint8_t checked_by_proxy : 1;
  std::uint8_t destroyed : 1;
  Ref name;
  std::int32_t error;  // What its markers answer after a fault.
  std::uint64_t handle;
  std::uint64_t base;  // The slot's sequence number when this stream took it.
  std::uint64_t queued;
  std::uint64_t finished;
  std::uint64_t kernels;  // Launched by every stream that had this slot.
  Nanoseconds head_at;    // When the oldest unfinished operation became that.
  std::uint64_t started;
  Nanoseconds advanced_at;
  Nanoseconds worked_at;
  Nanoseconds checked_at;
  Poll poll;
};

struct Capture {
  std::int32_t thread;  // Zero for a free slot.
  Ref site;
  Ref python_site;
  Ref last_kernel;
  Ref launched_outside;
  std::uint32_t last_type;
  std::uint64_t operations;
  Nanoseconds began_at;
  Nanoseconds added_at;
};

struct KernelLimits {
  std::int32_t threads_per_block;
  std::int32_t registers;
  std::int32_t static_shared_bytes;
  std::int32_t dynamic_shared_bytes;
};

struct Failure {
  Invocation invocation;  // No call met it if the type is zero: a marker did.
  std::int32_t result;
  std::int32_t thread;
  std::uint32_t repeats;
  std::int32_t device;
  std::uint32_t context;
  Ref site;
  Ref python_site;
  KernelLimits limits;
};

struct Input {
  std::uint64_t bytes;
  std::uint64_t hash;
  std::array<char, 64> name;
};

// Of a call in flight.
struct Compilation {
  std::int32_t thread;  // Zero for a free slot.
  Input input;
  std::array<char, 416> options;  // Each ended by a zero.
};

// Written by a compiler's signal handler.
struct Crash {
  std::int32_t signal;  // Written last.
  std::int32_t code;
  std::int32_t sender;
  std::int32_t thread;
  std::uint32_t reported;
  std::uint64_t fault_address;
  std::uint64_t stack_pointer;
  std::array<std::uint64_t, 96> addresses;  // Innermost first, each inside its instruction, and then zeros.
};

// `written`: the driver's abort is being held back.
enum class CoreStage : std::uint32_t { off, armed, writing, written, reported };

// The driver's core dump. A path that is the user's own may hold the driver's patterns.
struct Core {
  CoreStage stage;
  std::uint8_t owns_file;
  std::uint8_t owns_pipe;
  std::array<char, 1024> file;
  std::array<char, 512> pipe;
};

struct Gpu {
  std::array<char, 96> name;
  std::array<std::uint8_t, 16> uuid;
  std::array<char, 16> pci_bus;
  std::int32_t major;
  std::int32_t minor;
  std::int32_t multiprocessors;
  std::int32_t shared_bytes_per_block;  // The most that a kernel can ask for.
  std::uint64_t total_bytes;
  std::uint64_t allocated_bytes;
  std::uint64_t allocations;
};

struct DriverMessage {
  std::uint32_t version;
  Nanoseconds at;
  std::array<char, 240> text;
};

// The newest entries of the driver's own error log, in a ring.
struct DriverLog {
  std::uint32_t is_kept;
  std::uint32_t written;
  std::array<DriverMessage, 8> messages;
};

enum class LogLevel : std::uint8_t { debug, info, warn, error, off };

enum class GpuDump : std::uint8_t { off, attach, core };

struct Settings {
  Nanoseconds timeout;       // Zero: never.
  Nanoseconds kill_after;    // Zero: never.
  Nanoseconds idle_timeout;  // Zero: never.
  LogLevel log_level;
  GpuDump gpu_dump;
  std::uint8_t under_run;  // `cuhang run` reports how the process ends.
  std::array<char, 4096> directory;
  std::array<char, 4096> ignore_kernels;
  std::array<char, 2048> on_dump;
  std::array<char, 512> termination_log;
};

struct Counts {
  std::uint64_t unmarked_operations;
  std::uint64_t dropped_operations;
  std::uint64_t dropped_threads;
  std::uint64_t unlisted_stream_calls;
  std::uint64_t dropped_names;
  std::uint64_t histories_lost;
  std::uint64_t streams_created;
  std::uint64_t forks;
};

enum class Stage : std::uint32_t { running, exiting, gone };

// Written by the watchdog.
struct Pulse {
  Nanoseconds beat_at;
  Nanoseconds resumed_at;
  Nanoseconds longest_look_gap;
  std::int32_t admitted;  // The visitor that may now trace the process.
  Stage stage;
};

// Written by the collector and by `cuhang dump`.
struct Requests {
  Doorbell doorbell;
  std::int32_t visitor;
  std::uint32_t end_process;
  std::uint32_t stalls;
  std::uint32_t reported;            // The user has been told of the present stall.
  std::uint32_t interrupt_reported;  // `cuhang run` has dealt with the signal that it is passing on.
  std::uint32_t failures_handled;
  std::uint32_t failures_told;
  std::uint32_t early_looks;
  std::uint32_t slow_stalls;  // That have ended. They do not count among `stalls`.
  Nanoseconds longest_slow;
  Nanoseconds next_early_look_at;
  Nanoseconds next_look_at;  // No stall can be due before then.
  Nanoseconds longest_recovered;
  Nanoseconds followed_at;  // The last look at the present stall; zero if there is none.
  std::uint32_t summons;    // Counts the times that a neighbour has told of a stall of the job, or of its end.
  std::uint32_t summons_heeded;
  std::uint64_t job_stall_left;  // The token of the last one that this process has had its part in.
  Nanoseconds next_job_look_at;  // At the job's folder, if the process is still quiet then.
  std::uint32_t is_slow;         // The verdict on the present stall, of the process or of its job.
};

// Who started the process. The variables are read again when it first joins a communicator.
struct Launcher {
  std::int32_t parent;
  std::uint32_t has_variables;
  std::uint64_t pid_namespace;
  std::array<char, 1024> variables;  // NAME=value, each ended by a zero.
};

struct Header {
  std::uint64_t magic;  // Written last.
  std::uint64_t layout;
  std::int32_t pid;
  std::int32_t driver_version;
  Nanoseconds began_at;
  Nanoseconds began_since_epoch;
  std::uint32_t threads_used;  // No slot from here on was ever taken.
  std::uint32_t streams_used;
  std::uint32_t failures_used;
  std::uint8_t is_compiler;  // The process is one of CUDA's.
  Counts counts;
  Pulse pulse;
  Requests requests;
  alignas(64) Ref last_python_site;
  Nanoseconds opencl_worked_at;
};

struct Record {
  Header header;
  Settings settings;
  std::array<char, 512> driver_library;
  std::array<char, 2048> command;          // Arguments, each ended by a zero.
  std::array<char, 2048> environment;      // NAME=value, each ended by a zero.
  std::array<char, 28 * 1024> call_types;  // A line per type: NAME ACTION NAME:TYPE...
  Launcher launcher;
  Guidance guidance;
  Attendance attendance;
  Relay relay;
  Ranks ranks;
  std::array<Capture, max_captures> captures;
  std::array<Failure, max_failures> failures;
  std::array<Compilation, max_compilations> compilations;
  Crash crash;
  Core core;
  DriverLog driver_log;
  std::array<Gpu, max_gpus> gpus;
  std::array<Thread, max_threads> threads;
  std::array<Stream, max_streams> streams;
  std::array<Operation, max_operations> operations;
  alignas(64) std::array<std::byte, store_granules * granule> store;
};

static_assert(sizeof(Record) <= 2 << 20);

}  // namespace cuhang::record
