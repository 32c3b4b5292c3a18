// What the shim and the collector both know about compilers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace cuhang::record {

// By the name of its file. Triton ships variants, such as ptxas-blackwell.
constexpr bool is_cuda_compiler(std::string_view name) {
  constexpr std::array<std::string_view, 7> names = {"nvcc",      "cudafe++", "cicc",    "ptxas",
                                                     "fatbinary", "nvlink",   "tileiras"};
  return name.starts_with("ptxas-") || std::ranges::find(names, name) != names.end();
}

inline constexpr std::uint64_t hash_of_nothing = 0xcbf29ce484222325;

// FNV-1a, so that an input has one hash however it was cut into pieces.
constexpr std::uint64_t hash_input(std::string_view piece, std::uint64_t so_far = hash_of_nothing) {
  for (const char byte : piece) so_far = (so_far ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return so_far;
}

}  // namespace cuhang::record
