// Source positions and inlined calls, from DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "collect/native/module_finder.hpp"

namespace cuhang::collect::native {

// Any part may be unknown.
struct SourcePosition {
  std::string function;  // Mangled, where the compiler recorded that form.
  std::string file;
  std::uint32_t line = 0;
};

// The functions that an instruction belongs to, innermost first. All but the last were inlined.
using InlineChain = std::vector<SourcePosition>;

class DebugInfo {
 public:
  explicit DebugInfo(const ModuleFiles& files);  // Which must outlive it.

  // A chain of at least one entry for each of the ascending `offsets`. Each unit that holds any is walked once.
  [[nodiscard]] std::vector<InlineChain> find(std::span<const std::uint64_t> offsets) const;

  // For GPU code, whose units state no ranges: it walks them all.
  [[nodiscard]] InlineChain search(std::uint64_t offset) const;

 private:
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace cuhang::collect::native
