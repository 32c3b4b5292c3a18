// The GPU code that nvcc puts into a program: one fat binary for each source file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collect/native/elf_file.hpp"

namespace cuhang::collect {

struct GpuCode {
  bool is_ptx = false;
  unsigned architecture = 0;  // 90 for compute capability 9.0.
  std::string suffix;         // `a` for that GPU alone, `f` for its family.
  unsigned ptx_major = 0;
  unsigned ptx_minor = 0;
  unsigned toolkit = 0;   // The major version of CUDA that made it; zero if that does not show.
  bool is_empty = false;  // Machine code that is seen to hold no function.

  // "sm_75" for machine code and "compute_75" for PTX.
  [[nodiscard]] std::string name() const;
};

using FatBinary = std::vector<GpuCode>;

// Leaves out those that are seen to hold no function, such as the one that nvcc adds when it links.
std::vector<FatBinary> fat_binaries_in(std::string_view section);
std::vector<FatBinary> fat_binaries_in(const native::ElfFile& file);

// The newest major version of CUDA that is seen to have made any of its code, or to have linked it; else zero.
unsigned toolkit_of(const native::ElfFile& file);

// Each once: machine code first, then PTX.
std::vector<std::string> architectures_of(const std::vector<FatBinary>& binaries);

}  // namespace cuhang::collect
