// The driver's locks as a program can observe them. A waiting writer does not hold back new readers.
#pragma once

#include <memory>
#include <optional>

#include "context.hpp"

namespace cuhang::fake {

// The context's lock, held alone.
class ContextLock {
 public:
  explicit ContextLock(Context& context);
  ~ContextLock();
  ContextLock(const ContextLock&) = delete;
  ContextLock& operator=(const ContextLock&) = delete;

 private:
  Context& context_;
};

// What a call on a stream holds: the context's lock alone for the legacy stream, else a share of it and the stream's.
class StreamLock {
 public:
  explicit StreamLock(std::shared_ptr<Queue> queue);
  ~StreamLock();
  StreamLock(const StreamLock&) = delete;
  StreamLock& operator=(const StreamLock&) = delete;

  [[nodiscard]] Queue& queue() const { return *queue_; }

 private:
  std::shared_ptr<Queue> queue_;
  std::optional<ContextLock> alone_;
};

// Waits for all of the context's work, holding its lock alone.
void wait_exclusively(Context& context);

// Waits so if the kernel is heavy and a limit has shrunk the threads' stacks.
void grow_stacks_for(CUfunction function, Context& context);

// A library's kernel is loaded when a graph's node first names it.
void load_for_graph(CUfunction function, Context& context);

}  // namespace cuhang::fake
