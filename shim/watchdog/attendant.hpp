// A thread that does for the collector what Linux may allow only from inside the process: it reads memory and /proc,
// and pauses running threads. It lasts for one dump, and serves no other process.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>

#include "record/visits.hpp"

namespace cuhang::watchdog {

class Attendant {
 public:
  explicit Attendant(record::Attendance& attendance) : attendance_(attendance) {}

  // Starts the thread if the collector has called for it. From a thread that blocks every signal.
  void answer(pid_t collector);

 private:
  static int run(void* self);
  [[nodiscard]] int meet_collector() const;

  record::Attendance& attendance_;
  std::uint32_t answered_ = 0;
  pid_t collector_ = 0;
  pid_t thread_ = 0;  // The kernel clears it when the thread ends.
  alignas(16) std::array<std::byte, 32 * 1024> stack_;
};

}  // namespace cuhang::watchdog
