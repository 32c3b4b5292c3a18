// Access to words that other threads or processes use at the same time.
// They are plain integers, so that a reader can copy the structs that hold them.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <type_traits>

#include "record/clock.hpp"

namespace cuhang::record {

template <class T>
T load(const T& word) {
  T value;
  __atomic_load(&word, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <class T>
void store(T& word, std::type_identity_t<T> value) {
  __atomic_store(&word, &value, __ATOMIC_RELEASE);
}

template <class T>
T add(T& word, std::type_identity_t<T> amount) {
  return __atomic_add_fetch(&word, amount, __ATOMIC_ACQ_REL);
}

// A struct as the widest words that its alignment allows.
template <class T>
struct Words {
  using Narrow = std::conditional_t<alignof(T) == 2, std::uint16_t, std::uint8_t>;
  using Plain =
      std::conditional_t<alignof(T) >= 8, std::uint64_t, std::conditional_t<alignof(T) == 4, std::uint32_t, Narrow>>;
  using Word [[gnu::may_alias]] = Plain;
  static constexpr std::size_t count =
      sizeof(T) / sizeof(Word);  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
};

// These two order nothing, and cost what plain copies do. A struct may be seen half changed, but no word of it.
template <class T>
[[gnu::always_inline]] inline T peek(const T& from) {
  using Word = typename Words<T>::Word;
  T value;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Words<T>::count; ++i)
    reinterpret_cast<Word*>(&value)[i] = __atomic_load_n(reinterpret_cast<const Word*>(&from) + i, __ATOMIC_RELAXED);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void put(T& to, const std::type_identity_t<T>& value) {
  using Word = typename Words<T>::Word;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Words<T>::count; ++i)
    __atomic_store_n(reinterpret_cast<Word*>(&to) + i, reinterpret_cast<const Word*>(&value)[i], __ATOMIC_RELAXED);
}

// An entry's version is odd while its one writer changes it, so a reader can tell a torn copy.
class Rewrite {
 public:
  explicit Rewrite(std::uint32_t& version) : version_(version) {
    store(version_, version_ + 1);
    std::atomic_thread_fence(std::memory_order_release);
  }
  ~Rewrite() { store(version_, version_ + 1); }
  Rewrite(const Rewrite&) = delete;
  Rewrite& operator=(const Rewrite&) = delete;

 private:
  std::uint32_t& version_;
};

// Runs `read` and returns whether no writer disturbed it.
template <class Read>
bool undisturbed(const std::uint32_t& version, Read read) {
  const std::uint32_t before = load(version);
  if (before % 2 != 0) return false;
  read();
  std::atomic_thread_fence(std::memory_order_acquire);
  return load(version) == before;
}

// Wakes a sleeper in this process or another.
struct Doorbell {
  std::uint32_t rings;

  void ring() {
    add(rings, 1);
    syscall(SYS_futex, &rings, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }

  // Sleeps unless it has rung since `heard`, the value that the last wait returned.
  std::uint32_t wait(std::uint32_t heard, Nanoseconds patience) {
    const timespec span = to_timespec(patience);
    syscall(SYS_futex, &rings, FUTEX_WAIT, heard, &span, nullptr, 0);
    return load(rings);
  }
};

}  // namespace cuhang::record
