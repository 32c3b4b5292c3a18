// The layout of a live process: its mappings, and the modules that they belong to.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "collect/native/memory.hpp"

namespace cuhang::collect::native {

struct Mapping {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
  bool executable = false;
  bool deleted = false;
  std::string path;
};

// Described from the process's memory, so it holds whatever has become of the file.
struct LoadedModule {
  std::string path;  // As the process sees it, or "[vdso]".
  std::string build_id;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t bias = 0;          // An address in the process, minus the same address in the file.
  std::uint64_t unwind_index = 0;  // Where .eh_frame_hdr is; 0 without one.
  bool deleted = false;            // `path` now names another file, or none.
  std::string mapped_file;         // The entry of /proc/PID/map_files, which takes privilege to open.
  std::uint64_t code_end = 0;
};

// All are in address order, and empty if the process is gone or may not be read.
std::vector<Mapping> read_mappings(pid_t pid);
std::vector<LoadedModule> find_modules(const std::vector<Mapping>& mappings, const Memory& memory);
std::vector<LoadedModule> loaded_modules(pid_t pid);

// The mapping or module that holds an address, or null.
template <typename Range>
const Range* find_containing(const std::vector<Range>& ranges, std::uint64_t address) {
  const auto found = std::upper_bound(ranges.begin(), ranges.end(), address,
                                      [](std::uint64_t wanted, const Range& range) { return wanted < range.end; });
  return found != ranges.end() && found->begin <= address ? &*found : nullptr;
}

}  // namespace cuhang::collect::native
