// What a blocked thread is asking of the kernel, learnt without disturbing it.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "collect/native/memory.hpp"

namespace cuhang::collect::native {

struct KernelEntry {
  std::optional<long> number;  // None if the thread is blocked outside a system call, as in a page fault.
  std::array<std::uint64_t, 6> arguments{};
  std::uint64_t stack_pointer = 0;
  std::uint64_t program_counter = 0;

  bool operator==(const KernelEntry&) const = default;
};

// Nothing while the thread runs, or without permission.
std::optional<KernelEntry> read_kernel_entry(pid_t tid);

// A call with a timeout goes on as restart_syscall once its thread has been paused, but keeps its arguments.
KernelEntry as_first_made(KernelEntry entry, std::string_view wait_channel);

// Calls that rarely block are given by number. Empty outside a system call.
std::string system_call_name(const KernelEntry& entry);

// The absolute path that the call names, or what its descriptor or pid refers to. Empty for other calls.
std::string system_call_file(const KernelEntry& entry, pid_t tid, const Memory& memory);

// Whether an interruption would make the call return with part of its work done, which no restart can hide.
bool may_return_short(const KernelEntry& entry);

// Whether a restart would begin the call's timeout anew, and so put off its end by more than a tenth of a second.
// A socket's timeout cannot be seen from outside.
bool may_end_late(const KernelEntry& entry, pid_t tid);

// Whether stopping the thread could end the call with EINTR, which the kernel would not hide.
bool may_fail_when_stopped(const KernelEntry& entry, pid_t tid);

}  // namespace cuhang::collect::native
