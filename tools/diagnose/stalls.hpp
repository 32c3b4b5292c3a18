// The stall rules. Progress is work finishing, never call traffic or time in a call:
//   1. A thread is inside a call, or keeps polling, and nothing that it waits for has finished.
//   2. Work is unfinished, and nothing at all has finished in the process.
//   3. A capture stays open with nothing added to it.
//   4. The process is one of CUDA's compilers, and is still running.
// With CUHANG_IDLE_TIMEOUT, giving the GPU nothing to do for that long is a stall too.
#pragma once

#include "diagnose/waits.hpp"

namespace cuhang::diagnose {

struct Stall {
  enum class Cause { thread, work, capture, compiler, idle };

  Cause cause = Cause::thread;
  const dump::Thread* thread = nullptr;
  const dump::Call* call = nullptr;  // Its innermost call, unless it polls.
  const dump::Poll* poll = nullptr;
  const dump::Capture* capture = nullptr;
  std::vector<Root> roots;
  bool direct = true;     // The roots are what it asked for, and not merely what its call may wait for.
  bool confirmed = true;  // False if the roots' markers have stopped answering.
  double since = 0;
};

struct Assessment {
  std::vector<Stall> stalls;  // Those of the first rule come first, oldest first.
  double next_due;            // No other can arise before then.
};

// What has lasted for `timeout`, or never if that is zero, since `from` at the earliest.
Assessment assess(const dump::Dump& dump, double timeout, double from);

bool is_ignored(const dump::Settings& settings, const std::string& kernel);

}  // namespace cuhang::diagnose
