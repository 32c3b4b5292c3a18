// Stream capture, and the rules by which an innocent-looking call destroys one.
#pragma once

#include <cuda.h>

#include <memory>
#include <thread>
#include <vector>

#include "graph.hpp"
#include "queue.hpp"

namespace cuhang::fake {

struct Capture {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread;
  std::vector<std::shared_ptr<Queue>> members;  // The one that began it comes first. Empty once it has ended.
  CUgraph_st graph;                             // In the order of capture, which satisfies every dependency.
  bool invalidated = false;
};

void join_capture(Queue& queue, const std::shared_ptr<Capture>& capture);

// Each of these invalidates the captures that it objects to, and then fails the call.
void forbid_unsafe_call();
void forbid_captures_in(const Context& context);
void forbid_implicit_dependency(const Queue& queue);
void forbid_capturing(const Queue& queue);

}  // namespace cuhang::fake
