#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collect/native/module_finder.hpp"

namespace cuhang::collect::native {

// For each of the ascending `offsets`, the mangled name of the function that holds it, found in one pass over the
// symbol tables. Empty where no symbol's size covers the offset: the nearest export is usually another function.
std::vector<std::string> find_symbols(const ModuleFiles& files, std::span<const std::uint64_t> offsets);

struct Variable {
  std::string name;          // Mangled.
  std::uint64_t offset = 0;  // From its start.
};

// The global or static variable that holds the offset.
std::optional<Variable> find_variable(const ModuleFiles& files, std::uint64_t offset);

}  // namespace cuhang::collect::native
