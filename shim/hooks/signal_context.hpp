// The registers of the code that a signal interrupted.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace cuhang::hooks {

struct Interrupted {
  std::uint64_t program_counter;
  std::uint64_t stack_pointer;
};

inline Interrupted interrupted_in(const ucontext_t& context) {
#ifdef __x86_64__
  return {static_cast<std::uint64_t>(context.uc_mcontext.gregs[REG_RIP]),
          static_cast<std::uint64_t>(context.uc_mcontext.gregs[REG_RSP])};
#else
  return {context.uc_mcontext.pc, context.uc_mcontext.sp};
#endif
}

}  // namespace cuhang::hooks
