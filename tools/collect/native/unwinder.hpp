// Turns samples into backtraces. It ends a backtrace early, with a note, rather than guess at a frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "collect/native/cached_memory.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/sample.hpp"
#include "collect/native/unwind_tables.hpp"

namespace cuhang::collect::native {

struct MachineFrame {
  std::uint64_t address = 0;  // Inside the instruction being executed, which for a caller is its call.
  std::uint64_t stack_pointer = 0;
};

struct Backtrace {
  std::vector<MachineFrame> frames;  // Innermost first.
  std::vector<std::string> notes;    // What is missing from them.
  bool is_complete = false;
};

class Unwinder {
 public:
  Unwinder(const Memory& memory, const std::vector<Mapping>& mappings, const std::vector<LoadedModule>& modules);

  // Of a very deep stack, both ends are kept.
  Backtrace unwind(Sample sample);

 private:
  struct Walk;
  enum class Ending;

  std::optional<MachineFrame> leave_undescribed_leaf(Sample& sample);
  Walk walk(const Sample& sample);
  Ending follow(unw_cursor_t& cursor, Walk& walk);
  Ending follow_frame_records(const Sample& sample, Walk& walk);
  void finish_by_frame_records(const Sample& sample, Walk& walk);
  std::optional<Walk> walk_with_deduced_frame_pointer(Sample& sample, const MachineFrame& last);
  bool is_code(std::uint64_t address) const;
  std::optional<std::uint64_t> function_at(std::uint64_t address);

  CachedMemory memory_;
  const std::vector<Mapping>& mappings_;
  UnwindTables tables_;
  std::unordered_map<std::uint64_t, std::optional<std::uint64_t>> functions_;
  std::size_t deep_steps_ = 0;
};

}  // namespace cuhang::collect::native
