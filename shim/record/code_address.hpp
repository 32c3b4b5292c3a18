// Return addresses as they lie on the stack.
#pragma once

#include <cstdint>

namespace cuhang::record {

// Arm's pointer authentication keeps a signature in the upper bits. Removing it needs no key, so any process can.
inline std::uint64_t code_address(std::uint64_t saved) {
#ifdef __aarch64__
  asm("mov x30, %0; hint #7; mov %0, x30" : "+r"(saved) : : "x30");  // xpaclri, which older processors skip.
#endif
  return saved;
}

}  // namespace cuhang::record
