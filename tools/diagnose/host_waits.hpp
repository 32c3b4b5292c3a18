// What threads outside CUDA wait for, followed from thread to thread and from parent to child.
#pragma once

#include <string>
#include <vector>

#include "dump/dump.hpp"

namespace cuhang::diagnose {

enum class Activity {
  working,
  in_cuda,  // For the other rules to judge.
  resting,  // In a sleep, or waiting for the user or the network. Nothing in the program owes it anything.
  spinning,
  polling,
  stopped,
  lock,
  file_lock,
  child,
  join,
  pipe,
  queue,  // Also a future, an event or a condition variable.
};

// A thread of the process or of a descendant.
struct Actor {
  const dump::Thread* thread = nullptr;
  const dump::Child* child = nullptr;
  Activity activity = Activity::resting;
  const dump::Frame* frame = nullptr;  // The user's innermost, or else Python's. May be null.
  bool runs_user_code = false;
};

inline bool works(const Actor& actor) {
  return actor.activity == Activity::working || actor.activity == Activity::in_cuda;
}

struct Trail {
  enum class End {
    stuck,
    cycle,    // The last one waits for an earlier one, or for itself.
    working,  // What is waited for may yet come: somebody is busy.
    resting,
  };

  std::vector<Actor> actors;  // The main thread, then whom each waits for. Empty if the dump has no threads.
  End end = End::stuck;
  const dump::Child* dead_child = nullptr;  // One that the last actor may be waiting for.
};

Trail follow_main_thread(const dump::Dump& dump);

// Whether a Python frame inside the user's innermost one is from a file with that ending.
bool waits_inside(const dump::Dump& dump, const dump::Thread& thread, std::string_view file);

// Or inside a framework's wrapper of it.
bool is_inside_nccl(const dump::Dump& dump, const dump::Thread& thread);

// Whether it is in MPI, Gloo or PyTorch's store.
bool waits_for_other_ranks(const dump::Dump& dump, const dump::Thread& thread);

}  // namespace cuhang::diagnose
