// The dynamic loader's own look-up, past cuhang's dlsym and any other hook.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <span>

#define CUHANG_EXPORT extern "C" __attribute__((visibility("default")))

namespace cuhang::hooks {

using Dlsym = void* (*)(void* handle, const char* name);

// Allocates nothing: a sanitizer calls dlsym before malloc works.
inline Dlsym loader_dlsym() {
#ifdef __x86_64__
  constexpr const char* oldest_version = "GLIBC_2.2.5";
#else
  constexpr const char* oldest_version = "GLIBC_2.17";
#endif
  static constinit Dlsym found = nullptr;
  if (__atomic_load_n(&found, __ATOMIC_RELAXED) == nullptr) {
    __atomic_store_n(&found, reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", oldest_version)), __ATOMIC_RELAXED);
  }
  return __atomic_load_n(&found, __ATOMIC_RELAXED);
}

// The loader resolves RTLD_NEXT from the return address, so this must not become a tail call.
[[gnu::noinline]] inline void* find_symbol(void* handle, const char* name) {
  void* found = loader_dlsym()(handle, name);
  asm volatile("" : "+r"(found));
  return found;
}

// In a table that is sorted by name. It calls nothing: a sanitizer looks strcmp up before its own strcmp works.
template <class Symbol>
const Symbol* find_named(std::span<const Symbol> symbols, const char* name) {
  const auto before = [](const char* left, const char* right) {
    for (; *left == *right && *left != '\0'; ++left) ++right;
    return static_cast<unsigned char>(*left) < static_cast<unsigned char>(*right);
  };
  const auto found = std::ranges::lower_bound(symbols, name, before, &Symbol::name);
  return found != symbols.end() && !before(name, found->name) ? &*found : nullptr;
}

// cuhang's own file, as it was preloaded, or an empty string.
inline const char* library_path() {
  Dl_info library{};
  return dladdr(reinterpret_cast<void*>(&library_path), &library) != 0 ? library.dli_fname : "";
}

}  // namespace cuhang::hooks
