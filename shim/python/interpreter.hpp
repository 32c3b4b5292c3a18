#pragma once

#include <atomic>

#include "python/build.hpp"

namespace cuhang::python {

// The CPython of this process, if it has one that can be walked.
class Interpreter {
 public:
  using Lookup = void* (*)(const char* name);

  // `lookup` is dlsym over the global scope. Calls may race. The interpreter need not be initialised, but its library
  // must be loaded and stay so. It starts the watch that code_deaths.hpp describes.
  static Interpreter find(Lookup lookup);

  bool known() const { return thread_state_ != nullptr; }
  const Build& build() const { return build_; }

  // The head of the calling thread's chain of frames, or null. Only if known; with or without the GIL.
  Address innermost_frame() const {
    const auto thread = reinterpret_cast<Address>(thread_state_());
    if (thread == 0 || abandoned(thread)) return 0;
    const Layout::ThreadState& offsets = build_.layout.thread;
    const Address head = follow(OwnMemory{}, thread + (offsets.c_frame == absent ? offsets.frame : offsets.c_frame));
    std::atomic_thread_fence(std::memory_order_acquire);
    if (head == 0 || abandoned(thread)) return 0;
    return offsets.c_frame == absent ? head : follow(OwnMemory{}, head + offsets.frame);
  }

 private:
  // The thread that finalises Python first says so, then frees the states of all others, even while they run. It leaks
  // their frames, so what was read from a state before the announcement stays good.
  bool abandoned(Address thread) const {
    auto* finalizing = reinterpret_cast<Address*>(build_.runtime + build_.layout.runtime.finalizing);
    const Address finalizer = std::atomic_ref(*finalizing).load(std::memory_order_acquire);
    return finalizer != 0 && finalizer != thread;
  }

  void* (*thread_state_)() = nullptr;
  Build build_;
};

}  // namespace cuhang::python
