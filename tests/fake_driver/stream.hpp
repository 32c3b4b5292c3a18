#pragma once

#include <cuda.h>

#include <memory>

#include "locks.hpp"

// Destroying a stream lets go of its queue, whose work goes on.
struct CUstream_st {
  std::shared_ptr<cuhang::fake::Queue> queue;
};

namespace cuhang::fake {

// A null stream is the legacy one: the per-thread twins of the calls replace it before it gets here.
std::shared_ptr<Queue> queue_of(CUstream stream);

// Queues the work, or adds it to the queue's capture.
Position submit(const StreamLock& lock, Operation operation);
Position submit(CUstream stream, Work work);

}  // namespace cuhang::fake
