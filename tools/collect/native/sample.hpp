// What the unwinder needs of a thread, copied so that the thread can go on.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "collect/native/cpu.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/memory.hpp"

namespace cuhang::collect::native {

struct Sample {
  cpu::Registers registers;
  std::uint64_t stack_address = 0;
  std::vector<std::uint8_t> stack;  // The inner end only, if the stack is very deep.

  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t address) const;
};

class Sampler {
 public:
  Sampler(const Memory& memory, const std::vector<Mapping>& mappings) : memory_(memory), mappings_(mappings) {}

  // Of a thread in a ptrace stop.
  [[nodiscard]] std::optional<Sample> sample_stopped(pid_t tid) const;

  // Through /proc, which the thread cannot notice. Nothing if it does not stay blocked meanwhile.
  [[nodiscard]] std::optional<Sample> sample_blocked(pid_t tid) const;

  // Through the attendant. Nothing unless the thread runs the program's own code within a tenth of a second.
  [[nodiscard]] std::optional<Sample> sample_running(pid_t tid) const;

 private:
  [[nodiscard]] Sample copy_stack(cpu::Registers registers) const;

  const Memory& memory_;
  const std::vector<Mapping>& mappings_;
};

}  // namespace cuhang::collect::native
