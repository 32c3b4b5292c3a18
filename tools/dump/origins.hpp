// Matches the kernels that were seen inside the GPU to the launches that the host recorded.
#pragma once

#include "dump/dump.hpp"

namespace cuhang::dump {

struct Origin {
  Position position;
  const Operation* operation;
  const Graph* graph;              // Null for a plain launch.
  std::vector<std::size_t> nodes;  // The graph's nodes that it may be.
};

// The launches of that name and shape that may be the running one.
std::vector<Origin> origins_of(const Dump& dump, const RunningKernel& kernel);

// "node 41 of 81", or "node 3 or 7 of 81".
std::string nodes_text(const Origin& origin);

// 2^64 - 1 at most.
std::uint64_t volume(const std::array<std::uint32_t, 3>& extent);

// Null if none of its warps is doing that.
const WarpGroup* find_group(const RunningKernel& kernel, Activity activity);

// The group that says most about why the kernel does not end. Null if it has none.
const WarpGroup* telling_group(const RunningKernel& kernel);

// "spin.cuh:13", or with no line "wait+0x110".
std::string place_text(const Frame& frame);

}  // namespace cuhang::dump
