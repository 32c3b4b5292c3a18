// One small rule for each kind of verdict about a stall.
#pragma once

#include <optional>
#include <span>

#include "diagnose/stalls.hpp"
#include "dump/verdict.hpp"

namespace cuhang::diagnose {

struct Evidence {
  const dump::Dump& dump;
  const Stall& stall;
  const std::vector<Root>& all_roots;  // Also those that this stall does not wait for.
};

struct Finding {
  dump::Kind kind;
  std::string culprit;
  std::string summary;
  std::string advice = {};
  const Root* root = nullptr;           // Every thread that waits for it is a waiter.
  const Root* beyond = nullptr;         // What the root in turn waits for, though no stream says so.
  std::vector<std::string> steps = {};  // The chain beyond the root.
};

using Found = std::optional<Finding>;
using Rule = Found (*)(const Evidence& evidence);

// The first that fits any stall wins. The last fits every stall but idleness.
std::span<const Rule> rules();

// wait_rules.cpp: a stream waits for something that is not a kernel.
Found gil_deadlock(const Evidence& evidence);
Found host_callback(const Evidence& evidence);
Found stream_wait(const Evidence& evidence);

// kernel_rules.cpp
Found implicit_sync(const Evidence& evidence);
Found lazy_load(const Evidence& evidence);
Found blocking_launch_stuck(const Evidence& evidence);
Found kernel_stuck(const Evidence& evidence);

// exchanges.cpp: all that one rank can say of a wait for the others.
Found exchange_stuck(const Evidence& evidence);

// A call that sleeps on a file other than the GPU's is not waiting for the GPU.
bool is_blocked_on_file(const Stall& stall);

// The oldest root that the stall is known to wait for, of those that `wanted` accepts.
const Root* find_root(const Stall& stall, bool (*wanted)(const Root&));

}  // namespace cuhang::diagnose
