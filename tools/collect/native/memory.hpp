// Reads another process's memory without stopping it.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "collect/native/files.hpp"

namespace cuhang::collect::native {

// Uses process_vm_readv, or /proc/PID/mem where that call is filtered out or missing, or else the attendant.
class Memory {
 public:
  explicit Memory(pid_t pid);

  // Stops at the first byte that cannot be read, and returns how many came before it.
  std::size_t read_some(std::uint64_t address, void* into, std::size_t size) const;

  bool read(std::uint64_t address, void* into, std::size_t size) const {
    return read_some(address, into, size) == size;
  }

  template <typename Value>
  [[nodiscard]] std::optional<Value> read(std::uint64_t address) const {
    Value value{};
    if (!read(address, &value, sizeof value)) return std::nullopt;
    return value;
  }

  // Up to the terminating zero, or `limit` bytes.
  [[nodiscard]] std::string read_string(std::uint64_t address, std::size_t limit) const;

 private:
  pid_t task_;
  Descriptor file_;
};

}  // namespace cuhang::collect::native
