#include "python/site_table.hpp"

#include <cstdlib>
#include <new>

namespace cuhang::python {
namespace {

constexpr std::size_t fewest_slots = 128;
constexpr std::size_t most_slots = 4096;
constexpr std::size_t words_per_slot = 8;  // So 256 KiB of entries at most.
constexpr std::size_t header_words = sizeof(SiteTable::Entry) / sizeof(Address);

static_assert(header_words + SiteTable::longest_key <= fewest_slots * words_per_slot);
static_assert(most_slots * words_per_slot <= UINT16_MAX);

}  // namespace

SiteTable::~SiteTable() { std::free(words_); }

SiteTable::Entry* SiteTable::add(const Key& key) {
  const std::size_t words = header_words + key.words.size();
  if (!has_room(words)) make_room();
  if (!slots_) return nullptr;

  std::size_t index = first_slot(key);
  while (slots_[index].tag != 0) index = next_slot(index);
  slots_[index] = {tag_of(key), static_cast<std::uint16_t>(used_words_)};
  Address* start = words_ + used_words_;
  std::memcpy(start + header_words, key.words.data(), key.words.size_bytes());
  used_words_ += words;
  ++used_slots_;
  return new (start) Entry{.length = static_cast<std::uint32_t>(key.words.size())};
}

void SiteTable::clear() {
  if (slots_) std::memset(slots_, 0, slot_count_ * sizeof(Slot));
  used_words_ = used_slots_ = 0;
}

bool SiteTable::has_room(std::size_t words) const {
  return used_slots_ < slot_count_ / 2 && used_words_ + words <= slot_count_ * words_per_slot;
}

void SiteTable::make_room() {
  const std::size_t slots = slot_count_ == 0 ? fewest_slots : 2 * slot_count_;
  const std::size_t bytes = slots * (words_per_slot * sizeof(Address) + sizeof(Slot));
  if (void* larger = slots <= most_slots ? std::malloc(bytes) : nullptr) {
    std::free(words_);
    words_ = static_cast<Address*>(larger);
    slots_ = reinterpret_cast<Slot*>(words_ + slots * words_per_slot);
    slot_count_ = slots;
  }
  clear();
}

}  // namespace cuhang::python
