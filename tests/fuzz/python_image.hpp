// Runs the readers of Python on an image of an interpreter's memory.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "lines.hpp"

namespace cuhang::fuzz {

inline constexpr std::size_t page_size = 4096;

// What the line at address zero holds.
struct Subject {
  std::uint64_t module_begin;
  std::uint64_t module_bias;
  std::array<std::int64_t, 6> threads;
};

struct Image {
  std::map<std::uint64_t, std::array<std::uint8_t, line_size>> lines;  // A page can be read if it has one.
  std::function<void(std::uint64_t page)> on_missing_page;
};

// All that the readers find, as text.
std::string read_interpreter(const Image& image);

}  // namespace cuhang::fuzz
