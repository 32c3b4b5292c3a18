// The calls that a process makes, and the work that they queue.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/kinds.hpp"

namespace cuhang::dump {

// A place in a stream: its operations are numbered from 1.
struct Position {
  std::uint64_t stream = 0;
  std::uint64_t sequence = 0;

  bool operator==(const Position&) const = default;
};

struct Argument {
  std::string name;
  std::string value;
};

using record::Action;
using record::StreamKind;

struct Call {
  std::string name;
  Action action = Action::other;
  std::vector<Argument> arguments;
  std::string kernel;
  double began_at = 0;
  std::optional<double> ended_at;
  std::optional<std::int64_t> result;
  std::uint64_t repeats = 1;             // Identical queries in a row stand once.
  std::optional<Position> waits_for;     // Known for a call on a stream or event.
  std::optional<std::uint64_t> context;  // Known for a call that may wait for a whole context.
  bool kernel_has_run = false;           // It launches a kernel that is known to need no loading.
};

// `waiting`: its turn has come, and it is known not to have started.
// `first`: all before it in its stream has finished, but it may still wait for another stream. `started`: it does not.
// `unknown`: no marker tells; of several such operations at the head of a stream, any may be the one that runs.
enum class Progress { finished, started, first, waiting, queued, unknown };

struct Launch {
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  std::uint32_t shared_bytes = 0;
  std::optional<std::uint32_t> blocks_that_fit;  // On the whole GPU at one time. Asked only of a kernel that runs long.
};

// Of all launches of one kernel.
struct History {
  std::uint64_t finished = 0;
  double longest = 0;  // None of those ran for longer.
};

// One launch of a graph.
struct Replay {
  std::uint64_t graph = 0;
  std::uint64_t number = 0;  // From 1.
};

struct Operation {
  std::uint64_t sequence = 0;
  Action action = Action::kernel;
  Progress progress = Progress::queued;
  std::string name;  // The kernel, or else the call.
  std::string call;  // The outermost intercepted call that queued it.
  std::vector<Argument> arguments;
  std::optional<Launch> launch;
  std::optional<History> history;
  std::optional<Replay> replay;
  std::vector<std::string> ranges;  // The NVTX ranges that it was queued in, outermost first.
  std::int64_t thread = 0;
  double queued_at = 0;
  std::optional<std::size_t> stack;
  std::optional<std::size_t> python_stack;  // If its own thread ran no Python: where Python had last queued work.
  std::optional<Position> waits_for;        // The event record that an event wait refers to.
  std::uint64_t legacy_sequence = 0;        // On a stream that synchronises with the legacy one: how far that had got.
  std::uint64_t legacy_unmarked = 0;  // How many of those, at the end, had no marker yet. Theirs may be behind it.
  std::uint64_t legacy_racing = 0;    // How many more may be ahead of it, or of the marker that shows its end.
  bool event_raced = false;          // Another thread was recording the event, so it may wait for another record of it.
  std::uint64_t dropped_before = 0;  // Operations just before this one that the record had no room for.
};

// A thread that keeps asking whether work has finished.
struct Poll {
  std::int64_t thread = 0;
  std::string call;
  std::uint64_t sequence = 0;
  double first_at = 0;
  double last_at = 0;
  bool of_stream = false;  // It asks about the stream itself, and not about an event.
};

struct Stream {
  std::uint64_t id = 0;
  StreamKind kind = StreamKind::legacy;
  std::string handle;
  std::string name;
  std::uint64_t context = 0;
  int device = 0;
  bool destroyed = false;
  std::uint64_t queued = 0;
  std::uint64_t finished = 0;
  double advanced_at = 0;             // When `finished` was last seen to grow.
  double checked_at = 0;              // When it last answered that it has unfinished work.
  bool checked_by_proxy = false;      // The legacy stream answered for it, and for the others like it together.
  std::optional<std::int64_t> error;  // What it answers since a fault.
  std::optional<Poll> poll;
  std::vector<Operation> operations;  // The last few finished ones, then all others.
};

struct GraphNode {
  Action action = Action::kernel;
  std::string name;  // The kernel, or else the kind of node.
  std::optional<Launch> launch;
  std::uint32_t depth = 0;  // How many child graphs it is inside.
  bool updated = false;     // Since the graph was instantiated.
  bool disabled = false;
};

// An executable graph that a listed operation launches.
struct Graph {
  std::uint64_t id = 0;
  bool captured = false;  // From a stream. The stack is then where the capture began, and else the instantiation.
  std::optional<std::size_t> stack;
  std::uint64_t replays = 0;
  std::vector<GraphNode> nodes;  // In the order in which they were added, with a child graph's in its place.
  std::uint64_t unlisted_nodes = 0;
};

}  // namespace cuhang::dump
