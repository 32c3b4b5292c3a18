#include "collect/native/sample.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "collect/native/attendant.hpp"
#include "collect/native/system_call.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

// Bounds the pause. Frames further out rarely change, so the unwinder reads them from the running process.
constexpr std::uint64_t max_stack_copy = 256 << 10;

constexpr int max_attempts = 5;

}  // namespace

std::optional<std::uint64_t> Sample::word_at(std::uint64_t address) const {
  std::uint64_t word = 0;
  const std::uint64_t offset = address - stack_address;
  if (stack.size() < sizeof word || offset > stack.size() - sizeof word) return std::nullopt;
  std::memcpy(&word, &stack[offset], sizeof word);
  return word;
}

std::optional<Sample> Sampler::sample_stopped(pid_t tid) const {
  auto registers = cpu::read_registers(tid);
  if (!registers) return std::nullopt;
  return copy_stack(std::move(*registers));
}

std::optional<Sample> Sampler::sample_blocked(pid_t tid) const {
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    const auto entry = read_kernel_entry(tid);
    if (!entry || entry->stack_pointer == 0) continue;
    Sample sample = copy_stack(cpu::registers_at(*entry));
    if (read_kernel_entry(tid) == entry) return sample;
  }
  return std::nullopt;
}

std::optional<Sample> Sampler::sample_running(pid_t tid) const {
  const auto status = read_task_status(tid);
  Attendant* attendant = status && status->letter == 'R' && !status->blocks(SIGURG) ? Attendant::of(tid) : nullptr;
  const auto context = attendant != nullptr ? attendant->hold(status->own_id) : std::nullopt;
  if (!context) return std::nullopt;
  Sample sample = copy_stack(cpu::registers_in(*context));
  return attendant->release() ? std::optional(std::move(sample)) : std::nullopt;
}

Sample Sampler::copy_stack(cpu::Registers registers) const {
  std::uint64_t begin = registers.stack_pointer;
  std::uint64_t size = max_stack_copy;
  if (const Mapping* mapping = find_containing(mappings_, begin)) {
    begin -= std::min(cpu::red_zone, begin - mapping->begin);
    size = std::min(size, mapping->end - begin);
  }
  Sample sample{std::move(registers), begin, std::vector<std::uint8_t>(size)};
  sample.stack.resize(memory_.read_some(begin, sample.stack.data(), size));
  return sample;
}

}  // namespace cuhang::collect::native
