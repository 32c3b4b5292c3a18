#include "recorder/sites.hpp"

#include <cstring>

#include "recorder/unnoticed.hpp"

namespace cuhang::recorder {
namespace {

constexpr std::size_t most_witnesses = std::size_t{128} * 1024;

Ref intern_python_frame(Store& store, Ref outer, const python::Frame& frame) {
  const std::array links = {outer, store.intern_text(frame.file), store.intern_text(frame.function)};
  const record::PythonLine line{frame.line, frame.entry};
  return links[1] == 0 || links[2] == 0 ? 0 : store.intern(links, std::as_bytes(std::span(&line, 1)));
}

template <class T>
bool resize(T*& array, std::size_t count) {
  void* moved = std::realloc(array, count * sizeof(T));
  if (moved != nullptr) array = static_cast<T*>(moved);
  return moved != nullptr;
}

}  // namespace

Sites::~Sites() {
  std::free(offsets_);
  std::free(values_);
}

Site Sites::current() {
  // If the store starts over halfway through, what was interned before that is about to be overwritten.
  for (int attempt = 0;; ++attempt) {
    if (const std::uint32_t epoch = store_.epoch(); epoch != epoch_) [[unlikely]] {
      epoch_ = epoch;
      forget_native();
      python_.clear();
    }
    const auto intern = [this](Ref outer, const python::Frame& frame) {
      return intern_python_frame(store_, outer, frame);
    };
    const Site site{current_native(), python_.current(interpreter_, intern)};
    if (store_.epoch() == epoch_ || attempt != 0) [[likely]]
      return site;
  }
}

// Stacks of the same height share a key. The first word that differs from the one known there leads to the next key,
// so the cost depends on how often paths fork and not on how many there are.
[[gnu::noinline, gnu::no_sanitize_address]] Ref Sites::current_native() {
  const auto* base = static_cast<const std::byte*>(__builtin_frame_address(0));
  for (std::uint64_t key = key_of(base);;) {
    const Known known = known_.find(key);
    if (known.stack == 0) [[unlikely]] {
      const Ref stack = learn(key, base);
      asm volatile("");  // A tail call would give up the frame that `base` points into.
      return stack;
    }
    const std::uint32_t* offsets = offsets_ + known.first;
    const std::uintptr_t* values = values_ + known.first;
    const auto word = [&](std::size_t i) { return *reinterpret_cast<const std::uintptr_t*>(base + offsets[i]); };
    std::size_t i = 0;
#pragma GCC unroll 4
    for (; i < known.count; ++i) {
      if (word(i) != values[i]) break;
    }
    if (i == known.count) return known.stack;
    key = scramble(scramble(key + i) ^ word(i)) | 1;
  }
}

[[gnu::noinline]] Ref Sites::learn(std::uint64_t key, const std::byte* base) {
  const Unnoticed unnoticed;
  unwind(scratch_, base);
  const Ref stack = intern(store_, scratch_);
  if (stack == 0 || !scratch_.witnessed || !make_room(scratch_.witness_count)) return stack;
  const Known known{stack, static_cast<std::uint32_t>(used_), static_cast<std::uint32_t>(scratch_.witness_count)};
  for (const NativeStack::Witness& witness : std::span(scratch_.witnesses).first(known.count)) {
    const std::ptrdiff_t offset = reinterpret_cast<const std::byte*>(witness.slot) - base;
    if (offset > INT32_MAX) return stack;
    offsets_[used_] = offset;
    values_[used_++] = witness.value;
  }
  known_.set(key, known);
  return stack;
}

bool Sites::make_room(std::size_t witnesses) {
  if (used_ + witnesses <= capacity_) return true;
  if (capacity_ == most_witnesses) {
    forget_native();
    return false;
  }
  const std::size_t capacity = std::max<std::size_t>(2 * capacity_, 256);
  if (!resize(offsets_, capacity) || !resize(values_, capacity)) return false;
  capacity_ = capacity;
  return true;
}

[[gnu::noinline]] void Sites::forget_native() {
  known_.clear();
  used_ = 0;
}

}  // namespace cuhang::recorder
