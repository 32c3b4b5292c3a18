// Learns when an OpenCL kernel last finished, so that a wait for a long queue that advances is not taken for a stall.
#pragma once

#include "hooks/call.hpp"

namespace cuhang::hooks {

// The arguments of clEnqueueNDRangeKernel.
struct OpenClLaunch {
  void* queue;
  void* kernel;
  unsigned dimensions;
  void* offsets;
  void* global_sizes;
  void* local_sizes;
  unsigned awaited_count;
  void* awaited;
  void* event;
};

int launch_in_opencl(Call& call, const Real& real, const OpenClLaunch& launch);

}  // namespace cuhang::hooks
