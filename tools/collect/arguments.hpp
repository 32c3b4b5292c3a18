// Turns the bytes that the record keeps of calls and launches into named values.
#pragma once

#include <string>
#include <vector>

#include "dump/dump.hpp"
#include "record/layout.hpp"

namespace cuhang::collect {

struct CallType {
  std::string name = "an unknown call";
  dump::Action action = dump::Action::other;
  std::vector<std::pair<std::string, std::string>> parameters;  // Name and type.
};

class CallTypes {
 public:
  explicit CallTypes(std::string_view lines);
  const CallType& operator[](std::size_t number) const { return types_[number < types_.size() ? number : 0]; }

 private:
  std::vector<CallType> types_{1};
};

std::vector<dump::Argument> call_arguments(const CallType& type, const record::Invocation& invocation);

// Each is named by its place, from 1. The types, where the kernel's name gives them, decide how values are written.
std::vector<dump::Argument> kernel_arguments(const std::vector<std::string_view>& types,
                                             const record::Scalars& scalars);

}  // namespace cuhang::collect
