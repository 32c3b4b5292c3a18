// Adds modules, frames and stacks to a dump so that each stands once.
#pragma once

#include <cstddef>
#include <unordered_map>

#include "dump/code.hpp"

namespace cuhang::collect::native {

// Each function returns the index of an equal entry, which it appends if there is none. Entries that `code` already
// holds are found too. While the table is in use, nothing else may change `code`.
class CodeTable {
 public:
  explicit CodeTable(dump::Code& code);

  std::size_t module(const dump::Module& module);
  std::size_t frame(const dump::Frame& frame);
  std::size_t stack(const dump::Stack& stack);

  [[nodiscard]] const dump::Code& code() const { return code_; }

 private:
  dump::Code& code_;
  // From an entry's hash to its index.
  std::unordered_multimap<std::size_t, std::size_t> modules_;
  std::unordered_multimap<std::size_t, std::size_t> frames_;
  std::unordered_multimap<std::size_t, std::size_t> stacks_;
};

}  // namespace cuhang::collect::native
