// CPython's three formats of line table. Each function gives the line of the instruction `offset` bytes into the
// bytecode, or 0 if it has none. `table` is a ByteStream.
#pragma once

#include <cstdint>

namespace cuhang::python {

// Pairs of steps: so many bytes further on, the line changes by so much.
std::int64_t line_in_3_9(auto& table, std::int64_t line, std::int64_t offset) {
  while (table.more()) {
    offset -= table.take();
    if (offset < 0) break;
    line += static_cast<std::int8_t>(table.take());
  }
  return line;
}

// Pairs again, but each gives the length of a range and the step to that range's own line.
std::int64_t line_in_3_10(auto& table, std::int64_t line, std::int64_t offset) {
  while (table.more()) {
    offset -= table.take();
    const auto step = static_cast<std::int8_t>(table.take());
    const bool has_line = step != INT8_MIN;
    if (has_line) line += step;
    if (offset < 0) return has_line ? line : 0;
  }
  return 0;
}

namespace detail {

inline constexpr unsigned one_line_form = 10;  // This and the next two step by 0, 1 and 2 lines.
inline constexpr unsigned no_columns_form = 13;
inline constexpr unsigned long_form = 14;
inline constexpr unsigned no_line_form = 15;

// Six bits a byte, lowest first, with the sign in the lowest bit of all.
std::int64_t take_signed(auto& table) {
  std::int64_t bits = 0;
  for (unsigned shift = 0; shift < 36; shift += 6) {
    const std::int64_t byte = table.take();
    bits |= (byte & 0x3f) << shift;
    if (!(byte & 0x40)) break;
  }
  return bits & 1 ? -(bits >> 1) : bits >> 1;
}

std::int64_t take_line_step(auto& table, unsigned form) {
  if (form == no_columns_form || form == long_form) return take_signed(table);
  return form >= one_line_form && form < no_columns_form ? form - one_line_form : 0;
}

}  // namespace detail

// Entries of varying length. Only an entry's first byte has its top bit set; it holds a form and a count of code units.
std::int64_t line_since_3_11(auto& table, std::int64_t line, std::int64_t offset) {
  while (table.more()) {
    const unsigned head = table.take();
    if (!(head & 0x80)) continue;
    const unsigned form = (head >> 3) & 0xf;
    line += detail::take_line_step(table, form);
    offset -= 2 * ((head & 7) + 1);
    if (offset < 0) return form == detail::no_line_form ? 0 : line;
  }
  return 0;
}

}  // namespace cuhang::python
