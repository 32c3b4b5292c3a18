#pragma once

#include <cstdint>
#include <string_view>

#include "collect/native/maps.hpp"
#include "collect/native/memory.hpp"

namespace cuhang::collect::python {

// A module's dynamic symbols, read from the process's memory: its file may be gone, or in another mount namespace.
class Exports {
 public:
  Exports(const native::Memory& memory, const native::LoadedModule& module);

  // The address in the process, or 0 if the module does not define the name.
  [[nodiscard]] std::uint64_t find(std::string_view name) const;

 private:
  [[nodiscard]] std::uint64_t find_by_gnu_hash(std::string_view name) const;
  [[nodiscard]] std::uint64_t find_by_old_hash(std::string_view name) const;
  [[nodiscard]] std::uint64_t address_if_named(std::uint64_t index, std::string_view name) const;
  [[nodiscard]] std::uint32_t word(std::uint64_t array, std::uint64_t index) const;

  const native::Memory& memory_;
  std::uint64_t bias_;
  std::uint64_t symbols_ = 0;
  std::uint64_t names_ = 0;
  std::uint64_t gnu_hash_ = 0;
  std::uint64_t old_hash_ = 0;
};

}  // namespace cuhang::collect::python
