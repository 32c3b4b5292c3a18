#include "hooks/runtime.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>

#include "hooks/loader.hpp"
#include "recorder/heap.hpp"

namespace cuhang::hooks {
namespace {

constexpr const char* in_every_runtime = "cudaMalloc";

struct Module {
  std::uintptr_t begin = UINTPTR_MAX;
  std::uintptr_t end = 0;
  std::array<char, PATH_MAX> name{};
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
    return wanted() && snprintf(found.name.data(), found.name.size(), "%s", module.dlpi_name) >= 0;
  };
  const auto call = [](dl_phdr_info* module, std::size_t, void* closure) -> int {
    return (*static_cast<decltype(visit)*>(closure))(*module);
  };
  return dl_iterate_phdr(call, &visit) != 0;
}

bool find_module_at(Module& found, const void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  return find_module(found, [&] { return found.begin <= at && at < found.end; });
}

// Whether the function is that of a runtime, rather than of a preload that wraps one.
bool belongs_to_runtime(const void* function) {
  Module module;
  void* handle = find_module_at(module, function) ? dlopen(module.name.data(), RTLD_NOLOAD | RTLD_LAZY) : nullptr;
  if (handle == nullptr) return false;
  const auto export_table = reinterpret_cast<std::uintptr_t>(find_symbol(handle, "cudaGetExportTable"));
  dlclose(handle);
  return module.begin <= export_table && export_table < module.end;
}

}  // namespace

// dlvsym passes over a later preload's function, which has no version, and dlsym may find another release's.
void* Runtime::find(void* scope, const char* name) const {
  void* versioned = dlvsym(scope, name, version_);
  if (versioned == nullptr) return nullptr;
  void* first = find_symbol(RTLD_NEXT, name);
  return first == nullptr || first == versioned || belongs_to_runtime(first) ? versioned : first;
}

// The module's handle, if it depends on this release.
void* Runtime::open_scope(const char* module) const {
  void* scope = module[0] == '\0' ? nullptr : dlopen(module, RTLD_NOLOAD | RTLD_LAZY);
  if (scope == nullptr) return nullptr;
  Module runtime;
  Module ours;
  if (find_module_at(runtime, dlvsym(scope, in_every_runtime, version_)) && find_module_at(ours, this) &&
      runtime.begin != ours.begin) {
    dlopen(runtime.name.data(), RTLD_NOLOAD | RTLD_LAZY);  // Kept open, since the wrappers will point into it.
    return scope;
  }
  dlclose(scope);
  return nullptr;
}

// After a tail call the return address is not in the module that asked for the runtime.
void* Runtime::open_any_scope() const {
  Module module;
  for (std::size_t skipped = 0;; ++skipped) {
    if (!find_module(module, [left = skipped]() mutable { return left-- == 0; })) return nullptr;
    if (void* scope = open_scope(module.name.data())) return scope;
  }
}

void* Runtime::bind(std::size_t index, const void* caller) {
  Binding binding{record::load(bindings_), 0, UINTPTR_MAX, nullptr};
  void* scope = RTLD_NEXT;
  if (dlvsym(scope, in_every_runtime, version_) == nullptr) {
    Module module;
    const bool in_module = find_module_at(module, caller);
    scope = in_module ? open_scope(module.name.data()) : nullptr;
    if (scope == nullptr) scope = open_any_scope();
    // Generated code belongs to no module. It shares a binding with what lies in the same 16 MB.
    constexpr std::uintptr_t stretch = 1 << 24;
    binding.begin = in_module ? module.begin : reinterpret_cast<std::uintptr_t>(caller) / stretch * stretch;
    binding.size = in_module ? module.end - module.begin : stretch;
  }
  void* target = scope == nullptr ? nullptr : find(scope, names_[index]);
  binding.targets = scope == nullptr ? nullptr : recorder::make_zeroed<void*>(names_.size());
  if (binding.targets != nullptr) {
    std::ranges::transform(names_, binding.targets, [&](const char* name) { return find(scope, name); });
    // Of two threads that race here, one's binding is lost and made again later.
    if (const Binding* made = recorder::make<Binding>(binding)) record::store(bindings_, made);
  }
  if (scope != nullptr && scope != RTLD_NEXT) dlclose(scope);
  dlerror();
  return target;
}

}  // namespace cuhang::hooks
