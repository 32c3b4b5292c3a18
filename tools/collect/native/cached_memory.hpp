#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collect/native/memory.hpp"

namespace cuhang::collect::native {

// For many small reads of memory that does not change, such as code and unwind tables: one system call a page.
class CachedMemory {
 public:
  explicit CachedMemory(const Memory& memory) : memory_(memory) {}

  bool read(std::uint64_t address, void* into, std::size_t size);

  template <typename Value>
  std::optional<Value> read(std::uint64_t address) {
    Value value{};
    if (!read(address, &value, sizeof value)) return std::nullopt;
    return value;
  }

 private:
  const std::vector<std::uint8_t>& page(std::uint64_t number);

  const Memory& memory_;
  std::unordered_map<std::uint64_t, std::vector<std::uint8_t>> pages_;  // Empty where unreadable.
};

}  // namespace cuhang::collect::native
