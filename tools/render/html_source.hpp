// The source of the running kernels, with the warps at each line.
#pragma once

#include <functional>

#include "dump/dump.hpp"
#include "render/literal.hpp"

namespace cuhang::render {

// Lines of the frame's file from `first` on, or none if that file is not at hand as it was.
using SourceReader =
    std::function<std::vector<std::string>(const dump::Frame& frame, std::uint32_t first, std::uint32_t count)>;

// One for each kernel and file.
Literals listings_of(const dump::Dump& dump, const SourceReader& read);

}  // namespace cuhang::render
