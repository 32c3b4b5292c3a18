// Finds, for a caller of a shared library that cuhang wraps, the functions that it would have reached without cuhang.
// A process can hold several releases of such a library, and several private copies of one release.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "record/shared.hpp"

namespace cuhang::hooks {

// One symbol version of a library.
class Library {
 public:
  // `version` is null if its symbols have none. `mark` is a symbol of the library's that no preload would wrap.
  constexpr Library(const char* version, const char* mark, std::span<const char* const> names)
      : version_(version), mark_(mark), names_(names) {}

  // Null if nothing that is loaded has the function.
  void* target(std::size_t index, const void* caller) {
    void* bound = bound_target(index, caller);
    return bound != nullptr ? bound : bind(index, caller);
  }

 private:
  // For the callers in one range of addresses.
  struct Binding {
    const Binding* next;
    std::uintptr_t begin;
    std::uintptr_t size;
    void** targets;
  };

  [[nodiscard]] void* bound_target(std::size_t index, const void* caller) const {
    const Binding* binding = record::load(bindings_);
    while (binding != nullptr && reinterpret_cast<std::uintptr_t>(caller) - binding->begin >= binding->size)
      binding = binding->next;
    void* const* targets = binding != nullptr ? binding->targets : record::load(global_);
    return targets != nullptr ? targets[index] : nullptr;
  }

  void* bind(std::size_t index, const void* caller);
  void bind_globally(const char* name, const void* found);
  void bind_range(std::uintptr_t begin, std::uintptr_t size, void* scope);
  [[nodiscard]] void** targets_in(void* scope) const;
  [[nodiscard]] void* look_up(void* scope, const char* name) const;
  [[nodiscard]] void* find(void* scope, const char* name) const;
  [[nodiscard]] void* open_scope(const char* module, const char* name) const;
  [[nodiscard]] void* open_any_scope(const char* name) const;

  const char* version_;
  const char* mark_;
  std::span<const char* const> names_;
  const Binding* bindings_ = nullptr;
  void** global_ = nullptr;  // For all other callers.
};

// A function that programs may look up with dlsym. Each copy of the library needs a wrapper of its own.
struct LibrarySymbol {
  static constexpr std::size_t copies = 2;

  const char* name;
  bool is_versioned;
  std::array<void*, copies> wrappers;
  std::array<void*, copies>* targets;

  // The function itself, once every wrapper is taken.
  [[nodiscard]] void* wrapper_of(void* function) const;
};

// Generated from the tables, sorted by name.
std::span<const LibrarySymbol> library_symbols();

// What dlsym finds in the module at that address and in those that it depends on.
void* find_beside(const void* address, const char* name);

// The same for the first module that has it.
void* find_anywhere(const char* name);

bool is_in_cuhang(const void* address);

}  // namespace cuhang::hooks
