#include "collect/native/code_table.hpp"

#include <functional>
#include <vector>

namespace cuhang::collect::native {
namespace {

using Index = std::unordered_multimap<std::size_t, std::size_t>;

template <typename... Fields>
std::size_t mix(std::size_t seed, const Fields&... fields) {
  constexpr std::size_t prime = 0x100000001b3;
  ((seed = (seed ^ std::hash<Fields>{}(fields)) * prime), ...);
  return seed;
}

std::size_t hash(const dump::Module& module) { return mix(0, module.path, module.build_id); }

std::size_t hash(const dump::Frame& frame) {
  return mix(0, frame.module, frame.offset, frame.symbol, frame.file, frame.line);
}

std::size_t hash(const dump::Stack& stack) {
  std::size_t seed = stack.size();
  for (const std::size_t frame : stack) seed = mix(seed, frame);
  return seed;
}

template <typename Entry>
Index index_of(const std::vector<Entry>& entries) {
  Index index;
  for (std::size_t i = 0; i < entries.size(); ++i) index.emplace(hash(entries[i]), i);
  return index;
}

template <typename Entry>
std::size_t intern(const Entry& entry, std::vector<Entry>& entries, Index& index) {
  const std::size_t key = hash(entry);
  for (auto [candidate, end] = index.equal_range(key); candidate != end; ++candidate) {
    if (entries[candidate->second] == entry) return candidate->second;
  }
  entries.push_back(entry);
  return index.emplace(key, entries.size() - 1)->second;
}

}  // namespace

CodeTable::CodeTable(dump::Code& code)
    : code_(code), modules_(index_of(code.modules)), frames_(index_of(code.frames)), stacks_(index_of(code.stacks)) {}

std::size_t CodeTable::module(const dump::Module& module) { return intern(module, code_.modules, modules_); }

std::size_t CodeTable::frame(const dump::Frame& frame) { return intern(frame, code_.frames, frames_); }

std::size_t CodeTable::stack(const dump::Stack& stack) { return intern(stack, code_.stacks, stacks_); }

}  // namespace cuhang::collect::native
