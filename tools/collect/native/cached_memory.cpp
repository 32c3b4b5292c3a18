#include "collect/native/cached_memory.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace cuhang::collect::native {
namespace {

constexpr std::size_t page_size = 4096;
constexpr std::size_t max_pages = 8192;

}  // namespace

bool CachedMemory::read(std::uint64_t address, void* into, std::size_t size) {
  std::span rest(static_cast<std::uint8_t*>(into), size);
  while (!rest.empty()) {
    const auto& bytes = page(address / page_size);
    if (bytes.empty()) return false;
    const std::size_t offset = address % page_size;
    const std::size_t count = std::min(rest.size(), page_size - offset);
    std::memcpy(rest.data(), &bytes[offset], count);
    rest = rest.subspan(count);
    address += count;
  }
  return true;
}

const std::vector<std::uint8_t>& CachedMemory::page(std::uint64_t number) {
  if (pages_.size() > max_pages) pages_.clear();
  const auto [entry, is_new] = pages_.try_emplace(number, page_size);
  if (is_new && !memory_.read(number * page_size, entry->second.data(), page_size)) entry->second.clear();
  return entry->second;
}

}  // namespace cuhang::collect::native
