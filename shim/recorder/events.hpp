// Where each of the program's events was last recorded.
#pragma once

#include <array>
#include <optional>

#include "record/refs.hpp"
#include "recorder/gpu.hpp"
#include "recorder/handle_map.hpp"

namespace cuhang::recorder {

class Events {
 public:
  struct Entry {
    record::Position position;
    std::uint32_t records;  // That have begun.
    std::uint16_t in_flight;
    std::uint16_t overlapped;  // Two records raced, and the driver may have taken the other one last.
  };

  void begin_record(gpu::Handle event) {
    shard(event).change(key_of(event), [](Entry entry) {
      ++entry.records;
      entry.overlapped = entry.in_flight++ != 0;
      return entry;
    });
  }

  // Without a position if the call failed.
  void end_record(gpu::Handle event, std::optional<record::Position> position) {
    shard(event).change(key_of(event), [&](Entry entry) {
      entry.position = position.value_or(entry.position);
      if (entry.in_flight != 0) --entry.in_flight;
      return entry;
    });
  }

  void forget(gpu::Handle event) { shard(event).take(key_of(event)); }
  Entry find(gpu::Handle event) { return shard(event).find(key_of(event)); }

  // Whether the driver may have known of another record at some time since `before` was found.
  bool has_raced(gpu::Handle event, const Entry& before) {
    return before.in_flight != 0 || before.overlapped != 0 || find(event).records != before.records;
  }

 private:
  struct alignas(64) Shard : HandleMap<Entry> {};

  Shard& shard(gpu::Handle event) { return shards_[scramble(key_of(event)) >> 60]; }

  std::array<Shard, 16> shards_;
};

}  // namespace cuhang::recorder
