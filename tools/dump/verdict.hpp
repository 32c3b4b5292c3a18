// What a dump means.
#pragma once

#include <string>
#include <vector>

#include "dump/dump.hpp"

namespace cuhang::dump {

enum class Kind { kernel_stuck, driver_call_stuck, healthy, unknown };
enum class State { stuck, recovered, ok };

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
  std::vector<Position> operations;  // The culprit, or the candidates.
  std::vector<Waiter> waiters;
  std::vector<std::string> notes;
};

}  // namespace cuhang::dump
