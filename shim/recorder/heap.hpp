// Allocation that reports failure with a null pointer: the shim has no exceptions.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

extern "C" [[gnu::weak]] void __lsan_ignore_object(const void* object);

namespace cuhang::recorder {

// What a forked child can no longer reach, or the loser of a race has dropped, must not fail the program's leak check.
inline void* exempt_from_leak_check(void* memory) {
#ifndef __SANITIZE_ADDRESS__
  if (__lsan_ignore_object != nullptr && memory != nullptr) __lsan_ignore_object(memory);
#endif
  return memory;
}

template <class T, class... Arguments>
T* make(Arguments&&... arguments) {
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignof(T), sizeof(void*)), sizeof(T)) != 0) return nullptr;
  return new (exempt_from_leak_check(memory)) T(std::forward<Arguments>(arguments)...);
}

inline const char* copy_text(const char* text, std::size_t longest) {
  return static_cast<const char*>(exempt_from_leak_check(strndup(text, longest)));
}

template <class T>
void dispose(T* object) {
  object->~T();
  std::free(object);
}

// For a static that threads may still use while the process exits.
template <class T>
union Immortal {
  constexpr Immortal() : value() {}
  ~Immortal() {}

  T value;
};

// Pages that are never touched cost nothing.
template <class T>
T* make_zeroed(std::size_t count) {
  return static_cast<T*>(exempt_from_leak_check(std::calloc(count, sizeof(T))));
}

}  // namespace cuhang::recorder
