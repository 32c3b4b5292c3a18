#include "hooks/library.hpp"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "hooks/loader.hpp"
#include "recorder/heap.hpp"
#include "recorder/modules.hpp"
#include "recorder/unnoticed.hpp"

namespace cuhang::hooks {
namespace {

struct Module {
  std::uintptr_t begin = UINTPTR_MAX;
  std::uintptr_t end = 0;
  // On the heap, since several of these are in use at once, on a stack that may be small.
  std::unique_ptr<char, decltype([](char* text) { std::free(text); })> name;
};

// The first loaded module that `wanted` accepts. Its name is copied, because dlopen must not be called from in here.
template <class Wanted>
bool find_module(Module& found, Wanted wanted) {
  auto visit = [&](const dl_phdr_info& module) {
    found.begin = UINTPTR_MAX;
    found.end = 0;
    for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      found.begin = std::min(found.begin, module.dlpi_addr + segment.p_vaddr);
      found.end = std::max(found.end, module.dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
    if (!wanted()) return false;
    found.name.reset(strdup(module.dlpi_name));
    return found.name != nullptr;
  };
  const auto call = [](dl_phdr_info* module, std::size_t, void* closure) -> int {
    return (*static_cast<decltype(visit)*>(closure))(*module);
  };
  return recorder::for_each_module(call, &visit) != 0;
}

// In the order of loading.
bool find_module_number(Module& found, std::size_t number) {
  return find_module(found, [&] { return number-- == 0; });
}

bool find_module_at(Module& found, const void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  return find_module(found, [&] { return found.begin <= at && at < found.end; });
}

std::size_t number_of_module_at(const void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  Module module;
  std::size_t number = 0;
  find_module(module, [&] { return (module.begin <= at && at < module.end) || (++number, false); });
  return number;
}

// Whether the function is that of the library with that mark, rather than of a preload that wraps it.
bool belongs_to_library(const void* function, const char* mark) {
  Module module;
  const auto marked = reinterpret_cast<std::uintptr_t>(find_beside(function, mark));
  return find_module_at(module, function) && module.begin <= marked && marked < module.end;
}

void* find_in(const Module& module, const char* name) {
  void* handle = dlopen(module.name.get(), RTLD_NOLOAD | RTLD_LAZY);
  if (handle == nullptr) return nullptr;
  void* found = find_symbol(handle, name);
  dlclose(handle);
  return is_in_cuhang(found) ? nullptr : found;
}

}  // namespace

void* find_beside(const void* address, const char* name) {
  Module module;
  return find_module_at(module, address) ? find_in(module, name) : nullptr;
}

void* find_anywhere(const char* name) {
  Module module;
  void* found = nullptr;
  for (std::size_t number = 0; found == nullptr && find_module_number(module, number); ++number)
    found = find_in(module, name);
  return found;
}

bool is_in_cuhang(const void* address) {
  Dl_info theirs{};
  Dl_info ours{};
  return dladdr(address, &theirs) != 0 && dladdr(reinterpret_cast<void*>(&is_in_cuhang), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

void* LibrarySymbol::wrapper_of(void* function) const {
  for (std::size_t copy = 0; copy < copies; ++copy) {
    void* known = nullptr;
    if (std::atomic_ref((*targets)[copy]).compare_exchange_strong(known, function) || known == function)
      return wrappers[copy];
  }
  return function;
}

void* Library::look_up(void* scope, const char* name) const {
  return version_ != nullptr ? dlvsym(scope, name, version_) : find_symbol(scope, name);
}

// dlvsym passes over a later preload's function, which has no version, and dlsym may find another release's.
void* Library::find(void* scope, const char* name) const {
  void* found = look_up(scope, name);
  if (found == nullptr || version_ == nullptr) return found;
  void* first = find_symbol(RTLD_NEXT, name);
  return first == nullptr || first == found || belongs_to_library(first, mark_) ? found : first;
}

// The module's handle, if it depends on a library that has the function.
void* Library::open_scope(const char* module, const char* name) const {
  void* scope = module[0] == '\0' ? nullptr : dlopen(module, RTLD_NOLOAD | RTLD_LAZY);
  if (scope == nullptr) return nullptr;
  Module library;
  if (const void* found = look_up(scope, name); find_module_at(library, found) && !is_in_cuhang(found)) {
    dlopen(library.name.get(), RTLD_NOLOAD | RTLD_LAZY);  // Kept open, since the wrappers will point into it.
    return scope;
  }
  dlclose(scope);
  return nullptr;
}

// After a tail call the return address is not in the module that asked for the library.
void* Library::open_any_scope(const char* name) const {
  Module module;
  for (std::size_t number = 0; find_module_number(module, number); ++number) {
    if (void* scope = open_scope(module.name.get(), name)) return scope;
  }
  return nullptr;
}

void** Library::targets_in(void* scope) const {
  void** targets = recorder::make_zeroed<void*>(names_.size());
  if (targets != nullptr) std::ranges::transform(names_, targets, [&](const char* name) { return find(scope, name); });
  return targets;
}

// Of two threads that race here, one's binding is lost and made again later.
void Library::bind_range(std::uintptr_t begin, std::uintptr_t size, void* scope) {
  const Binding binding{record::load(bindings_), begin, size, targets_in(scope)};
  if (const Binding* made = binding.targets == nullptr ? nullptr : recorder::make<Binding>(binding))
    record::store(bindings_, made);
}

// A module that was loaded with a private copy before the global one came keeps its own.
void Library::bind_globally(const char* name, const void* found) {
  const std::size_t global = number_of_module_at(found);
  Module module;
  for (std::size_t number = 0; number < global && find_module_number(module, number); ++number) {
    void* scope = open_scope(module.name.get(), name);
    if (scope == nullptr) continue;
    if (number_of_module_at(look_up(scope, name)) < global) bind_range(module.begin, module.end - module.begin, scope);
    dlclose(scope);
  }
  record::store(global_, targets_in(RTLD_NEXT));
}

void* Library::bind(std::size_t index, const void* caller) {
  const recorder::Unnoticed unnoticed;
  const char* name = names_[index];
  void* target = find(RTLD_NEXT, name);
  if (target != nullptr) {
    void* const* known = record::load(global_);
    if (known == nullptr || known[index] == nullptr) bind_globally(name, look_up(RTLD_NEXT, name));
    if (void* bound = bound_target(index, caller)) target = bound;
  } else {
    Module module;
    const bool in_module = find_module_at(module, caller);
    void* scope = in_module ? open_scope(module.name.get(), name) : nullptr;
    if (scope != nullptr || (scope = open_any_scope(name)) != nullptr) {
      // Generated code belongs to no module. It shares a binding with what lies in the same 16 MB.
      constexpr std::uintptr_t stretch = 1 << 24;
      bind_range(in_module ? module.begin : reinterpret_cast<std::uintptr_t>(caller) / stretch * stretch,
                 in_module ? module.end - module.begin : stretch, scope);
      target = find(scope, name);
      dlclose(scope);
    }
  }
  dlerror();
  return target;
}

}  // namespace cuhang::hooks
