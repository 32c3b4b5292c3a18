// A module's GPU code as the driver has loaded it, with its addresses filled in.
#pragma once

#include <map>

#include "collect/gpu/line_table.hpp"
#include "collect/gpu/machine_code.hpp"

namespace cuhang::collect::gpu {

class Cubin {
 public:
  explicit Cubin(std::unique_ptr<native::ElfFile> file);  // Throws an Error if it is damaged.

  [[nodiscard]] bool holds(std::uint64_t address) const { return section_of(address) != nullptr; }

  // The rest take only addresses that it holds.

  // Innermost first. All but the last were inlined.
  std::vector<dump::Frame> frames(std::uint64_t address);

  std::optional<std::uint64_t> barrier_before(std::uint64_t address, Motion motion);
  bool is_meeting_point(std::uint64_t address);
  dump::Activity loop_around(std::uint64_t address);

 private:
  struct Range {
    std::uint64_t address;
    std::uint64_t size;
    std::string_view bytes;  // A section's code, or a function's name.
  };

  void read_functions(const GElf_Shdr& table);
  [[nodiscard]] const Range* section_of(std::uint64_t address) const;
  [[nodiscard]] const Range& function_of(std::uint64_t address) const;
  const MachineCode& code_of(const Range& section);
  native::InlineChain positions(std::uint64_t address);

  native::ModuleFiles files_;
  unsigned architecture_ = 0;
  std::vector<Range> sections_;
  std::vector<Range> functions_;
  std::string_view lines_;
  std::string_view strings_;
  // Read when first needed.
  std::optional<LineTable> line_table_;
  std::optional<native::DebugInfo> debug_info_;
  std::map<std::uint64_t, MachineCode> code_;
};

}  // namespace cuhang::collect::gpu
