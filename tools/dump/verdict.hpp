// What a dump means.
#pragma once

#include <string>
#include <vector>

#include "dump/dump.hpp"

namespace cuhang::dump {

enum class Kind {
  crash,
  gpu_fault,
  collective_mismatch,
  rank_missing,
  collective_stuck,
  gil_deadlock,
  host_callback,
  stream_wait,
  implicit_sync,
  lazy_load,
  kernel_stuck,
  capture_open,
  compiling,
  driver_call_stuck,
  call_failed,
  host_stall,
  healthy,
  unknown
};
enum class State { stuck, slow, recovered, failed, ok };

struct Waiter {
  std::int64_t thread = 0;
  std::string call;  // As the user wrote it.
  bool polls = false;
  double since = 0;
};

struct Verdict {
  Kind kind = Kind::unknown;
  State state = State::ok;
  std::string culprit;
  std::string summary;
  double stuck_for = 0;
  std::vector<Position> operations;        // The culprit, or the candidates.
  std::optional<std::size_t> failure;      // An index of the dump's.
  std::optional<std::size_t> compilation;  // Likewise.
  std::vector<Waiter> waiters;
  std::vector<std::string> chain;  // Who waits for whom, a sentence for each step.
  std::vector<std::string> notes;
  std::string advice;
  std::vector<int> ranks;  // The culprits in a job.
};

}  // namespace cuhang::dump
