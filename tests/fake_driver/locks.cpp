#include "locks.hpp"

#include <utility>

#include "driver.hpp"
#include "kernel.hpp"

namespace cuhang::fake {

ContextLock::ContextLock(Context& context) : context_(context) {
  repeat_fault(context);
  wait_until([&] { return !context.has_writer && context.readers == 0; });
  context.has_writer = true;
}

ContextLock::~ContextLock() {
  context_.has_writer = false;
  wake_waiters();
}

StreamLock::StreamLock(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {
  Context& context = *queue_->context;
  repeat_fault(context);
  if (queue_->kind == QueueKind::legacy) {
    alone_.emplace(context);
    return;
  }
  wait_until([&] { return !context.has_writer; });
  ++context.readers;
  wait_until([&] { return !queue_->locked; });
  queue_->locked = true;
}

StreamLock::~StreamLock() {
  if (alone_) return;
  queue_->locked = false;
  --queue_->context->readers;
  wake_waiters();
}

void wait_exclusively(Context& context) {
  const ContextLock lock(context);
  wait_for(unfinished_in(context));
}

void load_for_graph(CUfunction function, Context& context) {
  if (function->context == nullptr && !function->on_gpu) wait_exclusively(context);
}

void grow_stacks_for(CUfunction function, Context& context) {
  if (function->kernel.behaviour == Behaviour::heavy && std::exchange(context.stacks_shrunk, false))
    wait_exclusively(context);
}

}  // namespace cuhang::fake
