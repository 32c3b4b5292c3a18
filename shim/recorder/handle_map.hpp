// A hash map from a non-zero word to a small value. Look-ups take no lock.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "record/shared.hpp"
#include "recorder/heap.hpp"
#include "recorder/spin_lock.hpp"

namespace cuhang::recorder {

constexpr std::uint64_t scramble(std::uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return word ^ (word >> 32);
}

inline std::uint64_t hash_into(std::uint64_t hash, std::span<const std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof hash) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    hash = scramble(hash ^ word);
  }
  return scramble(hash + bytes.size());
}

inline std::uint64_t key_of(const void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

template <class Value>
class HandleMap {
 public:
  HandleMap() = default;
  HandleMap(const HandleMap&) = delete;
  HandleMap& operator=(const HandleMap&) = delete;
  ~HandleMap() {
    while (table_ != &empty_.table) std::free(std::exchange(table_, table_->outgrown));
  }

  // All zeros if there is none. An optional would pass through memory, and stall for as long as the look-up takes.
  [[gnu::always_inline]] Value find(std::uint64_t key) {
    for (;; wait_for_writer()) {
      const std::uint32_t version = record::load(version_);
      const Value value = record::peek(record::load(table_)->probe(key).value);
      std::atomic_thread_fence(std::memory_order_acquire);
      if (version % 2 == 0 && record::load(version_) == version) [[likely]]
        return value;
    }
  }

  bool contains(std::uint64_t key) {
    const Locked locked(lock_);
    return table_->probe(key).key != 0;
  }

  // Returns false if memory ran out.
  bool set(std::uint64_t key, const Value& value) {
    return change(key, [&](const Value& /*old*/) { return value; });
  }

  // The same, with a value that is made from the old one.
  template <class Make>
  bool change(std::uint64_t key, Make make) {
    const Locked locked(lock_);
    const record::Rewrite rewrite(version_);
    if (key == 0 || (2 * size_ >= table_->mask && !grow())) return false;
    Slot& slot = table_->probe(key);
    size_ += slot.key == 0 ? 1 : 0;
    record::put(slot, {key, make(slot.value)});
    return true;
  }

  std::optional<Value> take(std::uint64_t key) {
    const Locked locked(lock_);
    const record::Rewrite rewrite(version_);
    if (table_->probe(key).key == 0) return std::nullopt;
    Slot& slot = table_->probe(key);
    const Value value = slot.value;
    erase(slot);
    return value;
  }

  template <class Predicate>
  void erase_if(Predicate unwanted) {
    const Locked locked(lock_);
    const record::Rewrite rewrite(version_);
    for (std::size_t i = 0; size_ != 0 && i <= table_->mask; ++i) {
      for (Slot& slot = table_->slots()[i]; slot.key != 0 && unwanted(slot.value);) erase(slot);
    }
  }

  void clear() {
    const Locked locked(lock_);
    const record::Rewrite rewrite(version_);
    if (std::exchange(size_, 0) == 0) return;
    for (Slot& slot : std::span(table_->slots(), table_->mask + 1)) record::put(slot, {});
  }

 private:
  struct Slot {
    std::uint64_t key;
    Value value;
  };

  struct Table {
    Table* outgrown;  // Kept, because a look-up may still be reading it.
    std::size_t mask;

    Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }

    Slot& probe(std::uint64_t key) {
      for (std::size_t i = scramble(key);; ++i) {
        Slot& slot = slots()[i & mask];
        const std::uint64_t held = record::load(slot.key);
        if (held == key || held == 0) return slot;
      }
    }
  };

  [[gnu::noinline]] void wait_for_writer() { const Locked locked(lock_); }

  bool grow() {
    const std::size_t capacity = std::max<std::size_t>(64, 2 * (table_->mask + 1));
    auto* table = reinterpret_cast<Table*>(make_zeroed<std::byte>(sizeof(Table) + capacity * sizeof(Slot)));
    if (table == nullptr) return false;
    *table = {table_, capacity - 1};
    for (std::size_t i = 0; i <= table_->mask; ++i) {
      if (const Slot& slot = table_->slots()[i]; slot.key != 0) table->probe(slot.key) = slot;
    }
    record::store(table_, table);
    return true;
  }

  // Moves later members of the cluster back into the hole, so that no probe ends early.
  void erase(Slot& slot) {
    Slot* slots = table_->slots();
    const std::size_t mask = table_->mask;
    std::size_t hole = &slot - slots;
    for (std::size_t i = (hole + 1) & mask; slots[i].key != 0; i = (i + 1) & mask) {
      if (((i - scramble(slots[i].key)) & mask) >= ((i - hole) & mask))
        record::put(slots[std::exchange(hole, i)], slots[i]);
    }
    record::put(slots[hole], {});
    --size_;
  }

  static inline constinit struct {
    Table table{};
    Slot slot{};
  } empty_;

  Table* table_ = &empty_.table;
  std::uint32_t version_ = 0;
  SpinLock lock_;
  std::size_t size_ = 0;
};

}  // namespace cuhang::recorder
