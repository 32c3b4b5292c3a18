// One small rule for each kind of verdict.
#pragma once

#include <optional>
#include <span>

#include "diagnose/stalls.hpp"
#include "dump/verdict.hpp"

namespace cuhang::diagnose {

struct Finding {
  dump::Kind kind;
  std::string culprit;
  std::string summary;
  const Root* root = nullptr;  // Every thread that waits for it is a waiter.
  std::vector<std::string> notes = {};
};

using Rule = std::optional<Finding> (*)(const dump::Dump& dump, const Stall& stall);

// The first that fits any stall wins. The last fits every stall.
std::span<const Rule> rules();

// What the user wrote to wait.
std::string waiting_call(const dump::Dump& dump, const Stall& stall);

}  // namespace cuhang::diagnose
