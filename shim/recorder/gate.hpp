// Keeps the calls that cuhang adds apart from the program's calls that they must not meet.
// Our calls pass only while a gate is open. The program's call closes it and waits for those inside.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "record/clock.hpp"
#include "recorder/spin_lock.hpp"

namespace cuhang::recorder {

// Each is a counter's place in a word, so that one atomic step passes several. They combine with `|`.
using GateSet = std::uint64_t;

namespace gate {

// Closed by calls that can wait for the GPU while they hold the driver's lock exclusively, such as a free.
// A marker queued meanwhile would wait too, and the kernel that the free waits for may need the marker's thread.
inline constexpr GateSet markers = GateSet{1} << 0;
// Closed by calls that can wait while they share that lock, such as a copy. Only the legacy stream needs it alone.
inline constexpr GateSet legacy_markers = GateSet{1} << 12;
// Closed while a stream is destroyed or any capture is open, when only a stream's user may touch its handle.
inline constexpr GateSet handles = GateSet{1} << 24;
// Closed while a context or the driver is torn down, which frees the markers.
inline constexpr GateSet queries = GateSet{1} << 36;
// Closed while code is unloaded, which frees the handles of its kernels.
inline constexpr GateSet kernels = GateSet{1} << 48;

}  // namespace gate

class Gates {
 public:
  // A gate can be closed to the work of one GPU alone, since each has its own locks in the driver.
  static constexpr unsigned every_gpu = 32;

  // Whoever is still inside after this long is itself blocked, and must not block the program too.
  static constexpr record::Nanoseconds patience = 250 * record::millisecond;

  [[nodiscard]] bool closed(GateSet gates) const { return (holders_[every_gpu].load() & counters(gates)) != 0; }

  // A lane of one's own shares no cache line, and is left without an atomic step. Threads beyond those share lane 0.
  unsigned claim_lane() {
    for (unsigned lane = 1; lane < lanes_.size(); ++lane) {
      if (!lanes_[lane].claimed.exchange(true)) return lane;
    }
    return 0;
  }

  void give_up_lane(unsigned lane) { lanes_[lane].claimed = false; }

  // All of them or none. A thread may pass those that it alone holds closed.
  bool enter(GateSet gates, unsigned lane, unsigned gpu = every_gpu, GateSet held = 0) {
    const auto open_to_us = [&] {
      const std::uint64_t holders = holders_[every_gpu].load() + (gpu == every_gpu ? 0 : holders_[gpu].load());
      return ((holders - held) & counters(gates)) == 0;
    };
    if (!open_to_us()) return false;
    lanes_[lane].inside.fetch_add(gates);
    if (open_to_us()) return true;
    leave(gates, lane);
    return false;
  }

  void leave(GateSet gates, unsigned lane) {
    std::atomic<std::uint64_t>& inside = lanes_[lane].inside;
    if (lane == 0) return static_cast<void>(inside.fetch_sub(gates, std::memory_order_release));
    inside.store(inside.load(std::memory_order_relaxed) - gates, std::memory_order_release);
  }

  [[gnu::noinline]] void close(GateSet gates, unsigned gpu = every_gpu) {
    holders_[gpu].fetch_add(gates);
    record::Nanoseconds deadline = 0;
    Backoff backoff;
    for (const Lane& lane : lanes_) {
      for (; (lane.inside.load() & counters(gates)) != 0; backoff.pause()) {
        if (deadline == 0) deadline = record::roughly_now() + patience;
        if (record::roughly_now() > deadline) return;
      }
    }
  }

  void open(GateSet gates, unsigned gpu = every_gpu) { holders_[gpu].fetch_sub(gates, std::memory_order_release); }

 private:
  struct alignas(64) Lane {
    std::atomic<std::uint64_t> inside{0};
    std::atomic<bool> claimed{false};
  };

  static constexpr std::uint64_t counters(GateSet gates) { return gates * 0xfff; }

  alignas(64) std::array<std::atomic<std::uint64_t>, every_gpu + 1> holders_{};
  std::array<Lane, 16> lanes_;
};

// One thread's dealings with the gates. It lives in the thread's state, not on its stack, so that a thread
// cancelled inside a call gives them back when it ends.
class GateUser {
 public:
  explicit GateUser(Gates& gates) : gates_(gates), lane_(gates.claim_lane()) {}
  ~GateUser() {
    release();
    gates_.give_up_lane(lane_);
  }
  GateUser(const GateUser&) = delete;
  GateUser& operator=(const GateUser&) = delete;

  [[nodiscard]] bool closed(GateSet gates) const { return gates_.closed(gates); }

  bool enter(GateSet gates, unsigned gpu = Gates::every_gpu) {
    if (!gates_.enter(gates & ~inside_, lane_, gpu, holding_)) return false;
    inside_ |= gates;
    return true;
  }

  // All that it holds at one time are closed to the same GPUs.
  void close(GateSet gates, unsigned gpu = Gates::every_gpu) {
    release(gates);
    holding_ |= gates;
    gates_.close(gates, held_gpu_ = gpu);
  }

  // Leaves those that it is inside, and opens those that it holds.
  void release(GateSet gates = ~GateSet{0}) {
    if ((inside_ & gates) != 0) gates_.leave(inside_ & gates, lane_);
    if ((holding_ & gates) != 0) gates_.open(holding_ & gates, held_gpu_);
    inside_ &= ~gates;
    holding_ &= ~gates;
  }

 private:
  Gates& gates_;
  unsigned lane_;
  unsigned held_gpu_ = Gates::every_gpu;
  GateSet inside_ = 0;
  GateSet holding_ = 0;
};

}  // namespace cuhang::recorder
