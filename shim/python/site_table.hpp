#pragma once

#include <cstring>
#include <span>

#include "python/reader.hpp"

namespace cuhang::python {

// A hash table from whole stacks to sites. When it is full it forgets everything, and doubles up to a bound.
class SiteTable {
 public:
  struct Key {
    std::span<const Address> words;
    std::uint64_t hash = 0;  // Its high bits must be well mixed.
  };

  // The key's words follow it in memory.
  struct Entry {
    std::uint32_t site = 0;
    std::uint32_t length = 0;
    std::uint64_t total_deaths = 0;  // Both as they stood when the site was last known to be right.
    std::uint64_t near_deaths = 0;
  };

  static constexpr std::size_t longest_key = 480;

  SiteTable() = default;
  SiteTable(const SiteTable&) = delete;
  SiteTable& operator=(const SiteTable&) = delete;
  ~SiteTable();

  Entry* find(const Key& key) const {
    if (!slots_) return nullptr;
    for (std::size_t index = first_slot(key); slots_[index].tag != 0; index = next_slot(index)) {
      if (slots_[index].tag != tag_of(key)) continue;
      auto* entry = reinterpret_cast<Entry*>(words_ + slots_[index].word);
      if (entry->length == key.words.size() && std::memcmp(entry + 1, key.words.data(), key.words.size_bytes()) == 0) {
        return entry;
      }
    }
    return nullptr;
  }

  // For a key that is not in the table. Null without memory.
  Entry* add(const Key& key);

  void clear();

 private:
  struct Slot {
    std::uint16_t tag;   // Never 0 in a slot that is in use.
    std::uint16_t word;  // Where the entry starts.
  };

  static std::uint16_t tag_of(const Key& key) { return static_cast<std::uint16_t>(key.hash >> 32) | 1; }
  std::size_t first_slot(const Key& key) const { return (key.hash >> 48) & (slot_count_ - 1); }
  std::size_t next_slot(std::size_t index) const { return (index + 1) & (slot_count_ - 1); }
  bool has_room(std::size_t words) const;
  void make_room();

  Address* words_ = nullptr;
  Slot* slots_ = nullptr;  // In the same allocation, after the words.
  std::size_t slot_count_ = 0;
  std::size_t used_words_ = 0;
  std::size_t used_slots_ = 0;
};

}  // namespace cuhang::python
