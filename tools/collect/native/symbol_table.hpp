#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "collect/native/module_finder.hpp"

namespace cuhang::collect::native {

// For each of the ascending `offsets`, the mangled name of the function that holds it, found in one pass over the
// symbol tables. Empty where no symbol's size covers the offset: the nearest export is usually another function.
std::vector<std::string> find_symbols(const ModuleFiles& files, std::span<const std::uint64_t> offsets);

}  // namespace cuhang::collect::native
