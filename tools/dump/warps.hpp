// What was seen inside the GPU, through cuda-gdb or in the driver's core dump.
#pragma once

#include "dump/work.hpp"

namespace cuhang::dump {

// From the machine code around a warp. `poll`: a short loop that reads volatile or atomic memory and stores nothing.
enum class Activity { unknown, barrier, loop, poll, fault };

// The warps at one place. One whose threads have diverged counts at each of their places.
struct WarpGroup {
  std::optional<std::size_t> stack;  // A frame's offset is from the start of its function.
  Activity activity = Activity::unknown;
  std::uint64_t warps = 0;
  std::uint64_t threads = 0;
  bool moved = false;           // One of them was at another instruction at an earlier look.
  std::uint32_t next_line = 0;  // Of the instruction that they run after a barrier, which is what a debugger shows.
  std::array<std::uint32_t, 3> block{};  // Of the first thread.
  std::array<std::uint32_t, 3> thread{};
};

struct RunningKernel {
  std::string name;
  int device = 0;
  std::uint64_t grid_id = 0;  // As cuda-gdb numbers it.
  Launch launch;
  std::uint32_t looks = 0;  // At which it was running. The groups are those of the last.
  std::uint64_t resident_blocks = 0;
  bool first_blocks = false;      // The resident blocks are the first of the grid, with none missing.
  bool blocks_changed = false;    // Between looks.
  std::vector<WarpGroup> groups;  // Those that faulted, then the largest first.
  std::uint64_t unlisted_groups = 0;
};

enum class Approach { attach, core };

struct Inside {
  Approach approach = Approach::attach;
  double at = 0;
  std::string core;   // The file.
  std::string fault;  // The GPU's exception, if there was one.
  int multiprocessors = 0;
  std::vector<RunningKernel> kernels;
};

}  // namespace cuhang::dump
