// The little of one dump that its job's verdict needs. Ten thousand of these fit in memory, and dumps would not.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::diagnose::job {

// One of a process's exchanges or, without one, the set-up or teardown of that communicator.
struct Part {
  std::size_t seat = 0;
  std::optional<std::size_t> exchange;
};

// What something in a process cannot get past.
struct Hold {
  std::vector<Part> parts;
  bool own_work = false;  // GPU work that is no exchange.
};

// `held`: it is queued behind other work. `grouped`: its group has not been ended.
enum class Stage { finished, entered, held, grouped };

struct Standing {
  Stage stage = Stage::finished;
  bool doubtful = false;  // No marker tells it from the operations just before it.
  double waited = 0;      // Since it was entered.
  Hold hold;
};

// A process's place in one communicator.
struct Seat : dump::Communicator {
  std::vector<Standing> standings;  // One for each exchange.
  double changing_for = 0;
};

// A kernel or graph that is no exchange and does not finish.
struct StuckWork {
  std::string name;       // "kernel reduce<8>", "a graph of 212 nodes".
  std::string signature;  // The same wherever the same work runs.
  bool communicates = false;
  std::optional<std::size_t> stack;
};

struct Digest {
  std::optional<dump::Job> job;
  std::int64_t pid = 0;
  std::string host;
  std::string program;
  dump::ProcessState state = dump::ProcessState::running;
  dump::Trigger trigger = dump::Trigger::stall;
  double taken_at = 0;
  double timeout = 0;
  std::optional<double> recovered_after;  // Seconds from the dump to the end of the stall.
  bool uses_gpu = false;
  bool has_exited = false;  // It has ended, and by its own doing.

  dump::Verdict own;
  std::optional<std::size_t> own_stack;  // Where that verdict's culprit was queued.
  std::optional<StuckWork> stuck_work;

  std::vector<Seat> seats;
  Hold host_hold;     // What keeps it from queueing more.
  double waited = 0;  // The longest that it has been in an exchange, a set-up or a teardown. Zero if only briefly.

  std::string doing;                      // Sentences about its main thread.
  std::optional<std::size_t> main_stack;  // Once it has ended, where it last queued work.
  std::size_t likeness = 0;               // A hash of that thread's whole stack.
  bool waits_for_ranks = false;           // Through MPI, Gloo or a store.
  std::string effort;
  std::string error;
  std::optional<std::size_t> error_stack;

  dump::Code code;  // The user's innermost frames of each stack above.
};

Digest digest_of(const dump::Dump& dump);

// Whether a kernel of that name is likely to wait for other ranks.
bool is_named_for_communication(std::string name);

}  // namespace cuhang::diagnose::job
