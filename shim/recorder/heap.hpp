// Allocation that reports failure with a null pointer: the shim has no exceptions.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace cuhang::recorder {

template <class T, class... Arguments>
T* make(Arguments&&... arguments) {
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignof(T), sizeof(void*)), sizeof(T)) != 0) return nullptr;
  return new (memory) T(std::forward<Arguments>(arguments)...);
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
  return static_cast<T*>(std::calloc(count, sizeof(T)));
}

}  // namespace cuhang::recorder
