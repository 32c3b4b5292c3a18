// What both readers make of the GPU's threads: their addresses become places, and their warps are counted by place.
#pragma once

#include <deque>
#include <functional>

#include "collect/gpu/cubin.hpp"
#include "dump/dump.hpp"

namespace cuhang::collect::gpu {

inline constexpr std::uint32_t warp_size = 32;

// Neighbouring threads of one warp at one instruction.
struct Lanes {
  std::uint64_t block = 0;   // Counted through the grid,
  std::uint64_t thread = 0;  // and through the block.
  std::uint32_t count = 0;
  std::uint64_t address = 0;
  std::vector<std::uint64_t> callers;  // Return addresses, innermost first.
  bool faulted = false;
};

// In the order in which CUDA numbers blocks and threads.
std::uint64_t count_through(const std::array<std::uint32_t, 3>& index, const std::array<std::uint32_t, 3>& extent);

class Places {
 public:
  // Gives another module that may hold the address, or null.
  using Supplier = std::function<std::unique_ptr<native::ElfFile>(std::uint64_t address)>;

  explicit Places(Supplier supplier) : supplier_(std::move(supplier)) {}

  // Null if no module holds it.
  Cubin* module_of(std::uint64_t address);

  // What to show for an address that no module holds.
  void fall_back(std::uint64_t address, dump::Frame frame) { fallbacks_[address].push_back(std::move(frame)); }

  std::vector<dump::Frame> frames(std::uint64_t address);

  // Fills in the kernel's blocks and groups. Their stacks go into `code`.
  void summarise(dump::RunningKernel& kernel, std::vector<std::vector<Lanes>> looks, dump::Code& code);

 private:
  struct Place {
    std::vector<dump::Frame> frames;
    dump::WarpGroup group;
  };

  Place locate(const Lanes& lanes, bool has_diverged, Motion motion);

  Supplier supplier_;
  std::deque<Cubin> modules_;
  std::map<std::uint64_t, std::vector<dump::Frame>> fallbacks_;
};

// A sighting is a dump that holds only `inside` and the code that this refers to. The text of its lines is read as the
// process sees them; `pid` is zero if that has ended.
void add_sighting(dump::Dump& dump, const dump::Dump& sighting, pid_t pid);

}  // namespace cuhang::collect::gpu
