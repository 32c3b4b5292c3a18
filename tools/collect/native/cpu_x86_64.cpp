#include <libunwind.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <span>

#include "collect/native/cpu.hpp"

namespace cuhang::collect::native::cpu {

const int frame_pointer = UNW_X86_64_RBP;
const std::uint64_t red_zone = 128;
const bool keeps_frame_records = false;
const bool can_restart_calls = true;

namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::uint64_t word_size = 8;
constexpr std::size_t longest_instruction = 15;

bool consume(Bytes& code, std::initializer_list<std::uint8_t> prefix) {
  if (code.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end(), code.begin())) return false;
  code = code.subspan(prefix.size());
  return true;
}

bool consume_endbr64(Bytes& code) { return consume(code, {0xf3, 0x0f, 0x1e, 0xfa}); }

std::int64_t signed_32(Bytes code) {
  std::int32_t value = 0;
  std::memcpy(&value, code.data(), sizeof value);
  return value;
}

// The length of a ModRM byte together with the index byte and displacement that it calls for.
std::size_t operand_length(Bytes operand) {
  const unsigned mode = operand[0] / 64;
  const unsigned base = operand[0] % 8;
  if (mode == 3) return 1;
  const bool indexed = base == 4;
  const std::size_t length = indexed ? 2 : 1;
  if (mode != 0) return length + (mode == 1 ? 1 : 4);
  const bool absolute = (indexed && operand.size() > 1 ? operand[1] % 8 : base) == 5;
  return length + (absolute ? 4 : 0);
}

struct Call {
  bool indirect = false;
  std::optional<std::uint64_t> target;
};

// Machine code cannot be read backwards with certainty, so both forms may fit.
Call call_before(CachedMemory& memory, std::uint64_t return_address) {
  const auto bytes = memory.read<std::array<std::uint8_t, 7>>(return_address - 7);
  if (!bytes) return {};
  const Bytes code = *bytes;
  Call call;
  if (code.last(5)[0] == 0xe8) call.target = return_address + signed_32(code.last(4));
  for (std::size_t length = 2; length <= code.size(); ++length) {
    const Bytes tail = code.last(length);
    if (tail[0] == 0xff && tail[1] / 8 % 8 == 2 && 1 + operand_length(tail.subspan(1)) == length) call.indirect = true;
  }
  return call;
}

// Where an entry of a procedure linkage table jumps to.
std::optional<std::uint64_t> stub_target(CachedMemory& memory, std::uint64_t stub) {
  const auto bytes = memory.read<std::array<std::uint8_t, 16>>(stub);
  if (!bytes) return std::nullopt;
  Bytes code = *bytes;
  consume_endbr64(code);
  consume(code, {0xf2});                                  // bnd
  if (!consume(code, {0xff, 0x25})) return std::nullopt;  // jmp *offset(%rip)
  const std::uint64_t next = stub + bytes->size() - code.size() + sizeof(std::int32_t);
  return memory.read<std::uint64_t>(next + signed_32(code));
}

bool may_lead_to(CachedMemory& memory, const Call& call, std::uint64_t function) {
  return call.indirect || (call.target && (call.target == function || stub_target(memory, *call.target) == function));
}

// Steps over one of the instructions that compilers put in a prologue, and returns how far it lowers the stack.
std::optional<std::int64_t> consume_prologue_instruction(Bytes& code) {
  const auto skip = [&](std::size_t length, std::int64_t growth) {
    code = code.subspan(length);
    return growth;
  };
  if (consume_endbr64(code)) return 0;
  if (consume(code, {0x48, 0x83, 0xec})) return skip(1, static_cast<std::int8_t>(code[0]));  // sub $n, %rsp
  if (consume(code, {0x48, 0x81, 0xec})) return skip(4, signed_32(code));
  if (consume(code, {0x48, 0x83, 0xc4, 0x80})) return 128;      // add $-128, %rsp
  if (consume(code, {0x48, 0x83, 0x0c, 0x24, 0x00})) return 0;  // orq $0, (%rsp): a stack probe
  const std::uint8_t rex = code[0] / 16 == 4 ? code[0] : 0;
  if (rex != 0) code = code.subspan(1);
  const std::uint8_t opcode = code[0];
  if (opcode / 8 == 0x50 / 8) return skip(1, word_size);                               // push
  if (opcode / 8 == 0xb8 / 8) return skip((rex & 8U) != 0 ? 9 : 5, 0);                 // mov $n, register
  constexpr std::array<std::uint8_t, 6> moves = {0x31, 0x63, 0x85, 0x89, 0x8b, 0x8d};  // xor, movsxd, test, mov, lea
  if (std::find(moves.begin(), moves.end(), opcode) == moves.end()) return std::nullopt;
  return skip(1 + operand_length(code.subspan(1)), 0);
}

// How far the prologue puts the stack pointer below the frame pointer.
std::optional<std::uint64_t> frame_size(CachedMemory& memory, std::uint64_t function) {
  const auto bytes = memory.read<std::array<std::uint8_t, 128>>(function);
  if (!bytes) return std::nullopt;
  std::optional<std::uint64_t> size;
  for (Bytes code = *bytes; code.size() >= longest_instruction;) {
    if (consume(code, {0x48, 0x89, 0xe5})) {  // mov %rsp, %rbp
      size = 0;
      continue;
    }
    const auto growth = consume_prologue_instruction(code);
    if (!growth) break;
    if (size) *size += *growth;
  }
  return size;
}

}  // namespace

std::optional<Registers> read_registers(pid_t tid) {
  user_regs_struct r{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &r) != 0) return std::nullopt;
  Registers registers{.program_counter = r.rip, .stack_pointer = r.rsp, .thread_pointer = r.fs_base};
  int number = UNW_X86_64_RAX;
  for (const std::uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11,
                                    r.r12, r.r13, r.r14, r.r15, r.rip}) {
    registers.known[number++] = value;
  }
  return registers;
}

void restart_interrupted_call(pid_t tid) {
  constexpr long restart_unless_handled = 514;  // The kernel's ERESTARTNOHAND.
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &registers) != 0) return;
  const auto call = static_cast<long>(registers.orig_rax);
  // An interrupted close has freed its descriptor, and a second one could close another thread's file.
  if (call < 0 || call == SYS_close || static_cast<long>(registers.rax) != -EINTR) return;
  registers.rax = -restart_unless_handled;
  ptrace(PTRACE_SETREGS, tid, nullptr, &registers);
}

Registers registers_in(const mcontext_t& context) {
  const auto value = [&](int index) { return static_cast<std::uint64_t>(context.gregs[index]); };
  Registers registers{.program_counter = value(REG_RIP), .stack_pointer = value(REG_RSP)};
  int number = UNW_X86_64_RAX;
  for (const int index : {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
                          REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    registers.known[number++] = value(index);
  }
  return registers;
}

Registers registers_at(const KernelEntry& entry) {
  Registers registers{.program_counter = entry.program_counter,
                      .stack_pointer = entry.stack_pointer,
                      .known = {{UNW_X86_64_RSP, entry.stack_pointer}, {UNW_X86_64_RIP, entry.program_counter}}};
  // vfork keeps its return address in the first argument's register.
  if (entry.number) registers.known[UNW_X86_64_RDI] = entry.arguments[0];
  return registers;
}

bool is_signal_return(CachedMemory& memory, std::uint64_t address) {
  using Code = std::array<std::uint8_t, 9>;
  return memory.read<Code>(address) == Code{0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};  // mov; syscall
}

bool follows_call(CachedMemory& memory, std::uint64_t return_address) {
  const Call call = call_before(memory, return_address);
  return call.indirect || call.target;
}

std::optional<Registers> leave_leaf(CachedMemory& memory, Registers registers, std::uint64_t top_of_stack) {
  constexpr std::uint64_t longest_leaf = 128;
  auto function = call_before(memory, top_of_stack).target;
  if (function) function = stub_target(memory, *function).value_or(*function);
  if (!function || registers.program_counter - *function > longest_leaf) return std::nullopt;
  registers.known[UNW_X86_64_RIP] = registers.program_counter = top_of_stack - 1;
  registers.known[UNW_X86_64_RSP] = registers.stack_pointer += word_size;
  return registers;
}

std::optional<std::uint64_t> deduce_frame_pointer(CachedMemory& memory, std::uint64_t function,
                                                  std::uint64_t stack_pointer) {
  const auto size = frame_size(memory, function);
  if (!size) return std::nullopt;
  const std::uint64_t frame = stack_pointer + *size;
  const auto return_address = memory.read<std::uint64_t>(frame + word_size);
  if (!return_address || !may_lead_to(memory, call_before(memory, *return_address), function)) return std::nullopt;
  return frame;
}

}  // namespace cuhang::collect::native::cpu
