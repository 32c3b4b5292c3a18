// Sparse memory as a fuzzer's input: lines of bytes, each with its address. What no line covers is zero.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

namespace cuhang::fuzz {

inline constexpr std::size_t line_size = 64;

struct Line {
  std::uint64_t address;  // Rounded down to a whole line.
  std::array<std::uint8_t, line_size> bytes;
};

inline std::vector<Line> lines_of(const std::uint8_t* bytes, std::size_t size) {
  std::vector<Line> lines(size / sizeof(Line));
  if (!lines.empty()) std::memcpy(lines.data(), bytes, lines.size() * sizeof(Line));
  return lines;
}

}  // namespace cuhang::fuzz
