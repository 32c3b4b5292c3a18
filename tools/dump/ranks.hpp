// A process's place in its job, and what it has exchanged with the others.
#pragma once

#include "dump/work.hpp"

namespace cuhang::dump {

// Dumps belong together if `id`, `restart` and `stall` agree.
struct Job {
  std::string id;
  std::string launcher;     // torchrun, slurm, mpi or kubernetes; else what joins them: parent or nccl.
  std::optional<int> rank;  // Absent if no launcher gave one.
  std::optional<int> size;
  int restart = 0;
  std::uint64_t stall = 0;  // The job's stalls are numbered from 1. Zero for a dump that belongs to none.
};

// A collective, a send or a receive.
struct Exchange {
  std::uint64_t sequence = 0;  // From 1: among the communicator's collectives, or its sends to or receives from `peer`.
  std::string operation;       // AllReduce, Broadcast, Send, Recv...
  std::uint64_t count = 0;
  std::string type;
  std::string reduction;
  std::optional<int> root;  // Both are ranks in the communicator.
  std::optional<int> peer;
  std::uint64_t group = 0;           // The same for a process's calls in one group; zero outside any.
  std::optional<Position> position;  // The operation that carries it out. Absent until it has been launched.
  bool replayed = false;             // That operation is a graph, which may be anywhere before, at or after it.
  bool finished = false;
  std::int64_t thread = 0;
  double queued_at = 0;
  std::optional<std::size_t> stack;
};

struct Peer {
  int rank = 0;
  std::uint64_t sends = 0;  // Queued so far.
  std::uint64_t receives = 0;
};

using record::Membership;

struct Communicator {
  std::string id;           // The same on every rank.
  std::string parent;       // The communicator that it was split from.
  std::optional<int> rank;  // This process's. Both are unknown while a split is under way.
  std::optional<int> size;
  int device = 0;
  Membership membership = Membership::member;
  std::string call;  // The last that changed the membership, with its thread, time and stack.
  std::int64_t thread = 0;
  double changed_at = 0;
  std::optional<std::size_t> stack;
  std::string error;              // The last that one of its calls returned.
  std::uint64_t collectives = 0;  // Queued so far. Splits count, under the operation CommSplit.
  std::vector<Peer> peers;
  std::vector<Exchange> exchanges;  // The last few finished ones, then the oldest of the others.
};

}  // namespace cuhang::dump
