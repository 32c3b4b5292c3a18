#include <elf.h>
#include <libunwind.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>

#include "collect/native/cpu.hpp"
#include "record/code_address.hpp"

namespace cuhang::collect::native::cpu {

const int frame_pointer = UNW_AARCH64_X29;
const std::uint64_t red_zone = 0;
const bool keeps_frame_records = true;

// The kernel has forgotten the call and overwritten its first argument by the time that a tracer sees the thread.
const bool can_restart_calls = false;

namespace {

using Instruction = std::uint32_t;

template <class Set>
bool read_register_set(pid_t tid, long kind, Set& set) {
  iovec into{&set, sizeof set};
  return ptrace(PTRACE_GETREGSET, tid, kind, &into) == 0;
}

template <class Set>
Registers registers_of(const Set& r) {
  Registers registers{
      .program_counter = r.pc, .stack_pointer = r.sp, .known = {{UNW_AARCH64_SP, r.sp}, {UNW_AARCH64_PC, r.pc}}};
  int number = UNW_AARCH64_X0;
  for (const std::uint64_t value : r.regs) registers.known[number++] = value;
  registers.known[UNW_AARCH64_X30] = record::code_address(registers.known[UNW_AARCH64_X30]);
  return registers;
}

}  // namespace

std::optional<Registers> read_registers(pid_t tid) {
  user_regs_struct set{};
  if (!read_register_set(tid, NT_PRSTATUS, set)) return std::nullopt;
  Registers registers = registers_of(set);
  read_register_set(tid, NT_ARM_TLS, registers.thread_pointer);
  return registers;
}

Registers registers_in(const mcontext_t& context) { return registers_of(context); }

void restart_interrupted_call(pid_t /*tid*/) {}

// A tracer finds the thread at the call's own instruction, ready to repeat it. /proc shows the next one.
Registers registers_at(const KernelEntry& entry) {
  const std::uint64_t at = entry.program_counter - (entry.number ? sizeof(Instruction) : 0);
  return {.program_counter = at,
          .stack_pointer = entry.stack_pointer,
          .known = {{UNW_AARCH64_SP, entry.stack_pointer}, {UNW_AARCH64_PC, at}}};
}

bool is_signal_return(CachedMemory& memory, std::uint64_t address) {
  using Code = std::array<Instruction, 2>;
  return memory.read<Code>(address) == Code{0xd2801168, 0xd4000001};  // mov x8, #SYS_rt_sigreturn; svc #0
}

bool follows_call(CachedMemory& memory, std::uint64_t return_address) {
  if (return_address % sizeof(Instruction) != 0) return false;
  const Instruction before = memory.read<Instruction>(return_address - sizeof(Instruction)).value_or(0);
  return (before & 0xfc000000) == 0x94000000 ||  // bl
         (before & 0xfefff000) == 0xd63f0000;    // blr, and its forms that authenticate the target
}

// A leaf's return address is in the link register, where libunwind looks by itself.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::optional<Registers> leave_leaf(CachedMemory& /*memory*/, Registers /*registers*/, std::uint64_t /*top_of_stack*/) {
  return std::nullopt;
}

// Every function that makes a call saves its caller's, so there is never one to deduce.
std::optional<std::uint64_t> deduce_frame_pointer(CachedMemory& /*memory*/, std::uint64_t /*function*/,
                                                  std::uint64_t /*stack_pointer*/) {
  return std::nullopt;
}

}  // namespace cuhang::collect::native::cpu
