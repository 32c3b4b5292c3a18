// A cubin's .debug_line. With -lineinfo the inlined calls are in a vendor's opcode, which libdw reads wrongly.
#pragma once

#include <string_view>

#include "collect/native/debug_info.hpp"

namespace cuhang::collect::gpu {

class LineTable {
 public:
  // `strings` is .debug_str. Both must outlive it. Reading stops at damage, and keeps what came before.
  LineTable(std::string_view lines, std::string_view strings);

  // The outermost function is nameless. One entry with no line if the table does not cover the address.
  [[nodiscard]] native::InlineChain find(std::uint64_t address) const;

 private:
  struct Row {
    std::uint64_t address = 0;
    std::size_t file = 0;
    std::uint32_t line = 1;
    std::uint64_t caller = 0;    // The row of its sequence, from 1, where it was inlined.
    std::uint64_t function = 0;  // The offset of the inlined function's name.
  };
  struct File {
    std::string_view folder;
    std::string_view name;
  };
  class UnitReader;

  [[nodiscard]] native::SourcePosition position(const Row& row) const;

  std::string_view strings_;
  std::vector<File> files_;
  std::vector<std::vector<Row>> sequences_;  // The last row of each only marks its end.
};

}  // namespace cuhang::collect::gpu
