// libunwind, pointed at a sample and at the unwind tables in the process's memory.
#pragma once

#include <libunwind.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "collect/native/cached_memory.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/sample.hpp"

namespace cuhang::collect::native {

// What libunwind's callbacks work on.
struct UnwindSource {
  CachedMemory& memory;
  const std::vector<LoadedModule>& modules;
  const Sample* sample = nullptr;
  bool lacked_frame_pointer = false;  // Set when libunwind asks for it and the sample does not have it.
};

class UnwindTables {
 public:
  UnwindTables(CachedMemory& memory, const std::vector<LoadedModule>& modules);

  // Puts the cursor on the innermost frame. It is valid until the next call, and while the sample lives.
  bool start(unw_cursor_t& cursor, const Sample& sample);
  [[nodiscard]] bool lacked_frame_pointer() const { return source_.lacked_frame_pointer; }

  // Where the function around an address begins; nothing if no table covers it.
  std::optional<std::uint64_t> function_at(std::uint64_t address);

 private:
  UnwindSource source_;
  std::unique_ptr<std::remove_pointer_t<unw_addr_space_t>, void (*)(unw_addr_space_t)> space_;
};

}  // namespace cuhang::collect::native
