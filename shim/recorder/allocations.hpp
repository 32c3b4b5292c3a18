// Keeps the record's totals of device memory in use.
#pragma once

#include "record/layout.hpp"
#include "recorder/handle_map.hpp"

namespace cuhang::recorder {

class Allocations {
 public:
  struct Block {
    std::uint64_t bytes;
    std::uint16_t device;
    std::uint16_t context;  // Zero if it outlives the context that allocated it.
  };

  explicit Allocations(record::Record& record) : record_(record) {}

  void add(const void* address, const Block& block) {
    if (blocks_.set(key_of(address), block)) count(block, 1);
  }

  // The block leaves the map before the call: once that has freed it, another thread may be given the same address.
  template <class Free>
  int remove(const void* address, Free free) {
    const auto block = blocks_.take(key_of(address));
    const int result = free();
    if (block && result == 0) count(*block, -1);
    if (block && result != 0) blocks_.set(key_of(address), *block);
    return result;
  }

  void remove_context(std::uint16_t context) {
    blocks_.erase_if([&](const Block& block) {
      if (block.context == context) count(block, -1);
      return block.context == context;
    });
  }

 private:
  void count(const Block& block, std::int64_t sign) {
    record::Gpu& gpu = record_.gpus[block.device % record::max_gpus];
    record::add(gpu.allocated_bytes, block.bytes * sign);
    record::add(gpu.allocations, sign);
  }

  record::Record& record_;
  HandleMap<Block> blocks_;
};

}  // namespace cuhang::recorder
