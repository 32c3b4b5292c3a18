// Finds, for a caller of a shared CUDA runtime, the functions that it would have reached without cuhang.
// A process can hold several releases of the runtime, and several private copies of one release.
#pragma once

#include <cstdint>
#include <span>

#include "record/shared.hpp"

namespace cuhang::hooks {

// One major release.
class Runtime {
 public:
  constexpr Runtime(const char* version, std::span<const char* const> names) : version_(version), names_(names) {}

  // Null if no loaded runtime has the function.
  void* target(std::size_t index, const void* caller) {
    for (const Binding* binding = record::load(bindings_); binding != nullptr; binding = binding->next) {
      if (reinterpret_cast<std::uintptr_t>(caller) - binding->begin < binding->size) return binding->targets[index];
    }
    return bind(index, caller);
  }

 private:
  // For the callers in one range of addresses.
  struct Binding {
    const Binding* next;
    std::uintptr_t begin;
    std::uintptr_t size;
    void** targets;
  };

  void* bind(std::size_t index, const void* caller);
  [[nodiscard]] void* find(void* scope, const char* name) const;
  [[nodiscard]] void* open_scope(const char* module) const;
  [[nodiscard]] void* open_any_scope() const;

  const char* version_;
  std::span<const char* const> names_;
  const Binding* bindings_ = nullptr;
};

}  // namespace cuhang::hooks
