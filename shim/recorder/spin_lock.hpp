// A lock for a few dozen instructions. None is held across a call that the program made.
#pragma once

#include <sched.h>

#include <atomic>

#include "record/clock.hpp"
#include "recorder/unnoticed.hpp"

namespace cuhang::recorder {

// Waits a little longer each round. It ends up sleeping, so that a real-time thread lets the others run.
class Backoff {
 public:
  void pause() {
    if (++rounds_ > 400) {
      sleep();
    } else if (rounds_ > 300) {
      sched_yield();
    } else {
#ifdef __x86_64__
      __builtin_ia32_pause();
#else
      asm volatile("isb");  // Arm's `yield` takes no time, and the rounds would be used up at once.
#endif
    }
  }

 private:
  [[gnu::noinline]] static void sleep() {
    const Unnoticed unnoticed;
    record::pause_for(50 * record::microsecond);
  }

  unsigned rounds_ = 0;
};

class SpinLock {
  friend class Locked;
  std::atomic<bool> held_{false};
};

// A function that needs the lock takes this as a parameter.
class Locked {
 public:
  explicit Locked(SpinLock& lock) : held_(lock.held_) {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      contend();
  }
  ~Locked() { held_.store(false, std::memory_order_release); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  [[gnu::noinline]] void contend() {
    Backoff backoff;
    while (held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire)) backoff.pause();
  }

  std::atomic<bool>& held_;
};

}  // namespace cuhang::recorder
