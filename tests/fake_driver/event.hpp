#pragma once

#include <cuda.h>

#include <memory>

#include "queue.hpp"

struct CUevent_st {
  cuhang::fake::Context* context = nullptr;
  cuhang::fake::Position position;
  std::shared_ptr<cuhang::fake::Capture> capture;  // Set if it was last recorded in one.
};

namespace cuhang::fake {

// Fails unless the event can be recorded in the queue.
void require_same_context(CUevent event, const Queue& queue);

}  // namespace cuhang::fake
