// Puts off other threads' forks while this one holds a lock that a child would inherit, and could never take.
#pragma once

namespace cuhang::recorder {

class NoFork {
 public:
  NoFork();
  ~NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
};

}  // namespace cuhang::recorder
