// One intercepted call, from its wrapper's entry to its return.
#pragma once

#include "hooks/failed_calls.hpp"
#include "hooks/session.hpp"

namespace cuhang::hooks {

using record::Action;

// Every library that calls the driver counts as a runtime.
enum class Layer : unsigned { runtime = 1, driver = 2 };

// Has no destructor: a thread that is cancelled inside the real call is tidied up when it ends.
class Call {
 public:
  template <class... Arguments>
  [[gnu::always_inline]] Call(Layer layer, std::uint16_t type, Action action, const Arguments&... arguments)
      : thread_(this_thread()), action_(action) {
    if (thread_ == nullptr || !thread_->admits(static_cast<unsigned>(layer), __builtin_dwarf_cfa())) return;
    entry_ = &thread_->begin_call(static_cast<unsigned>(layer), type, arguments...);
  }

  // False if the call is only to be passed on.
  explicit operator bool() const { return entry_ != nullptr; }

  int end(int result) {
    if (result != 0 && result != recorder::gpu::not_yet) [[unlikely]]
      note_failure(*thread_, *entry_, action_, result);
    thread_->end_call(*entry_, result, action_ == Action::query);
    return result;
  }

  // For a library whose results are not CUDA's.
  int end_plainly(int result) {
    thread_->failure_noted = false;
    thread_->end_call(*entry_, result, action_ == Action::query);
    return result;
  }

  [[nodiscard]] recorder::Thread& thread() const { return *thread_; }
  [[nodiscard]] recorder::Recorder& recorder() const { return thread_->recorder; }
  [[nodiscard]] record::Call& entry() const { return *entry_; }
  [[nodiscard]] Action action() const { return action_; }

 private:
  recorder::Thread* thread_;
  record::Call* entry_ = nullptr;
  Action action_;
};

// The real call with the program's own arguments.
class Real {
 public:
  template <class Closure>
  Real(const Closure& closure, const void* target)
      : closure_(&closure),
        run_([](const void* erased) { return (*static_cast<const Closure*>(erased))(); }),
        target_(target) {}

  int operator()() const { return run_(closure_); }
  [[nodiscard]] const void* target() const { return target_; }

 private:
  const void* closure_;
  int (*run_)(const void*);
  const void* target_;
};

// A stream as a call names it.
struct StreamName {
  void* given;
  bool per_thread;  // What a null handle means to this symbol.

  [[nodiscard]] void* handle() const {
    namespace gpu = recorder::gpu;
    return given != nullptr ? given : reinterpret_cast<void*>(per_thread ? gpu::per_thread_stream : gpu::legacy_stream);
  }
};

}  // namespace cuhang::hooks
