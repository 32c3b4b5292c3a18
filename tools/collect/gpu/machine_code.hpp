// Tells barriers and loops in a GPU function. NVIDIA does not document the encoding: the few fields used here agree
// with cuobjdump from sm_75 to sm_120, and the code of other generations is left alone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "dump/warps.hpp"

namespace cuhang::collect::gpu {

inline constexpr std::uint64_t instruction_size = 16;

// What earlier looks, if there were any, say of the warps at one instruction.
enum class Motion : std::uint8_t { moved, unknown, still };

// Offsets are in bytes from the start of the code.
class MachineCode {
 public:
  MachineCode(std::string_view code, unsigned architecture);

  // The barrier that holds a warp whose next instruction is there. A warp runs on past a barrier until it meets an
  // instruction that others could observe, so that may be some lines further down.
  [[nodiscard]] std::optional<std::uint64_t> barrier_before(std::uint64_t offset, Motion motion) const;

  // Whether the threads of a warp wait for each other there.
  [[nodiscard]] bool is_meeting_point(std::uint64_t offset) const;

  // `loop`, `poll` or `unknown`.
  [[nodiscard]] dump::Activity loop_around(std::uint64_t offset) const;

 private:
  enum class Effect : std::uint8_t { none, barrier, meeting, fresh_read, store, other };
  struct Instruction {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    Effect effect = Effect::other;
    bool goes_on = true;
    bool is_target = false;
    bool begins_loop = false;
    std::optional<std::size_t> target;
  };

  static Effect effect_of(std::uint64_t low, std::uint64_t high, unsigned architecture);

  // Whether the loop reads one address afresh time after time, as against a new one in each round.
  static bool rereads(std::span<const Instruction> body);

  // The lowest and highest instruction on the shortest way from this one back to itself.
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> shortest_cycle(std::size_t start) const;

  std::vector<Instruction> instructions_;
};

}  // namespace cuhang::collect::gpu
