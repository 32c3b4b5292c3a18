// Keeps the calls that cuhang adds apart from the program's calls that they must not meet.
// Our calls pass only while the gate is open. The program's call closes it and waits for those inside.
#pragma once

#include <array>
#include <atomic>

#include "record/clock.hpp"
#include "recorder/spin_lock.hpp"

namespace cuhang::recorder {

class Gate {
 public:
  // Whoever is still inside after this long is itself blocked, and must not block the program too.
  static constexpr record::Nanoseconds patience = 250 * record::millisecond;

  [[nodiscard]] bool closed() const { return holders_.load() != 0; }

  // Threads that give different lanes do not share a cache line.
  bool enter(unsigned lane) {
    if (closed()) return false;
    lanes_[lane % lanes_.size()].inside.fetch_add(1);
    if (!closed()) return true;
    leave(lane);
    return false;
  }

  void leave(unsigned lane) { lanes_[lane % lanes_.size()].inside.fetch_sub(1, std::memory_order_release); }

  void close() {
    holders_.fetch_add(1);
    record::Nanoseconds deadline = 0;
    Backoff backoff;
    for (const Lane& lane : lanes_) {
      for (; lane.inside.load() != 0; backoff.pause()) {
        if (deadline == 0) deadline = record::roughly_now() + patience;
        if (record::roughly_now() > deadline) return;
      }
    }
  }

  void open() { holders_.fetch_sub(1, std::memory_order_release); }

 private:
  struct alignas(64) Lane {
    std::atomic<int> inside{0};
  };

  std::atomic<int> holders_{0};
  std::array<Lane, 8> lanes_;
};

// One thread's dealings with one gate. It lives in the thread's state, not on its stack, so that a thread
// cancelled inside a call gives the gate back when it ends.
class GateUser {
 public:
  GateUser(Gate& gate, unsigned lane) : gate_(gate), lane_(lane) {}
  ~GateUser() { release(); }
  GateUser(const GateUser&) = delete;
  GateUser& operator=(const GateUser&) = delete;

  [[nodiscard]] bool closed() const { return gate_.closed(); }

  bool enter() { return inside_ || (inside_ = gate_.enter(lane_)); }

  void close() {
    release();
    holding_ = true;
    gate_.close();
  }

  void release() {
    if (inside_) gate_.leave(lane_);
    if (holding_) gate_.open();
    inside_ = holding_ = false;
  }

 private:
  Gate& gate_;
  unsigned lane_;
  bool inside_ = false;
  bool holding_ = false;
};

struct Gates {
  // Closed by calls that can wait for the GPU while they hold the driver's lock exclusively, such as a free.
  // A marker queued meanwhile would wait too, and the kernel that the free waits for may need the marker's thread.
  Gate markers;
  // Closed by calls that can wait while they share that lock, such as a copy. Only the legacy stream needs it alone.
  Gate legacy_markers;
  // Closed while a stream is destroyed or any capture is open, when only a stream's user may touch its handle.
  Gate handles;
  // Closed while a context or the driver is torn down, which frees the markers.
  Gate queries;
};

}  // namespace cuhang::recorder
