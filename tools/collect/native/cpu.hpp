// Everything that depends on the processor: registers, the system call convention, and a little machine code.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <cstdint>
#include <map>
#include <optional>

#include "collect/native/cached_memory.hpp"
#include "collect/native/system_call.hpp"

namespace cuhang::collect::native::cpu {

struct Registers {
  std::uint64_t program_counter = 0;
  std::uint64_t stack_pointer = 0;
  std::uint64_t thread_pointer = 0;    // 0 if unknown.
  std::map<int, std::uint64_t> known;  // By libunwind's numbers.
};

extern const int frame_pointer;       // libunwind's number for it.
extern const std::uint64_t red_zone;  // Bytes below the stack pointer that a function may use.

// Whether, by convention, a function that makes calls stores its caller's frame pointer and its return address side by
// side, and points its own frame pointer at the pair.
extern const bool keeps_frame_records;

// If not, restart_interrupted_call does nothing.
extern const bool can_restart_calls;

// Both need a thread in a ptrace stop.
std::optional<Registers> read_registers(pid_t tid);
// Makes a call that the stop ended with EINTR start again, unless a signal handler is due to run.
void restart_interrupted_call(pid_t tid);

// Those that a signal handler was given.
Registers registers_in(const mcontext_t& context);

// The few registers that /proc reveals.
Registers registers_at(const KernelEntry& entry);

// Whether this is the code that signal handlers return to.
bool is_signal_return(CachedMemory& memory, std::uint64_t address);

bool follows_call(CachedMemory& memory, std::uint64_t return_address);

// The registers inside the call that entered a short function, which has left the stack alone. Nothing unless the word
// on top of the stack returns from a direct call to just before the program counter.
std::optional<Registers> leave_leaf(CachedMemory& memory, Registers registers, std::uint64_t top_of_stack);

// The frame pointer of a function that has made a call, worked out from its prologue. Nothing unless the return
// address beside it follows a call that can lead to that function.
std::optional<std::uint64_t> deduce_frame_pointer(CachedMemory& memory, std::uint64_t function,
                                                  std::uint64_t stack_pointer);

}  // namespace cuhang::collect::native::cpu
