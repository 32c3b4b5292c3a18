// Interns names, stacks and modules in the record. When it is full it starts over from the front, and steps
// over whatever a listed operation, call or stream still refers to.
#pragma once

#include <bitset>
#include <span>
#include <string_view>

#include "record/layout.hpp"
#include "recorder/handle_map.hpp"

namespace cuhang::recorder {

using record::Ref;

class Store {
 public:
  static constexpr std::size_t longest_text = 4000;

  explicit Store(record::Record& record) : record_(record) {}

  // Each returns zero if there is no room.
  Ref intern(std::span<const Ref> links, std::span<const std::byte> content) { return intern(links, 0, content); }
  Ref intern_text(std::string_view text, std::span<const Ref> links = {}) { return intern(links, 0, bytes_of(text)); }
  Ref intern_kernel(std::string_view name) { return intern({}, sizeof(record::History), bytes_of(name)); }

  // An entry stays for as long as it has more pins than were taken away. `change` is 1 or -1.
  void pin(Ref ref, int change);

  // Null once the entry has been overwritten.
  record::History* history(Ref kernel) {
    return holds(kernel) ? reinterpret_cast<record::History*>(&entry(kernel) + 1) : nullptr;
  }

  // A ref kept outside the record may be used again only while this stays the same.
  [[nodiscard]] std::uint32_t epoch() const { return record::load(epoch_); }

 private:
  struct Known {
    Ref ref;
    bool is_kernel;
  };

  struct Pins {
    Ref ref;
    int count;
  };

  static std::span<const std::byte> bytes_of(std::string_view text) {
    return std::as_bytes(std::span(text.data(), std::min(text.size(), longest_text)));
  }

  record::Entry& entry(Ref ref) {
    return *reinterpret_cast<record::Entry*>(&record_.store[record::granule_of(ref) * record::granule]);
  }

  bool holds(Ref ref) {
    return ref != 0 && record::granule_of(ref) < record::store_granules && record::peek(entry(ref).self) == ref;
  }

  // `blank` zero bytes stand before the content, for the entry's user to change.
  Ref intern(std::span<const Ref> links, std::size_t blank, std::span<const std::byte> content);
  Ref allocate(const Locked& locked, std::size_t granules);
  bool start_over(const Locked& locked);
  void keep(Ref ref);

  record::Record& record_;
  std::uint32_t epoch_ = 1;
  alignas(64) SpinLock lock_;
  HandleMap<Known> by_hash_;
  HandleMap<Pins> pins_;
  std::size_t kernel_granules_ = 0;
  std::bitset<record::store_granules> kept_;
  std::size_t cursor_ = 0;
  std::uint16_t serial_ = 0;
  record::Nanoseconds crowded_until_ = 0;
};

}  // namespace cuhang::recorder
