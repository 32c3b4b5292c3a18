#include "redact/aliases.hpp"

#include <fmt/format.h>

#include "dump/names.hpp"

namespace cuhang::redact {

std::string Aliases::fresh(const std::string& noun) { return fmt::format("{}_{}", noun, ++counts_[noun]); }

std::string Aliases::of(const std::string& noun, const std::string& name) {
  if (name.empty()) return "";
  const auto [entry, is_new] = names_.try_emplace({noun, name});
  if (is_new) key_.emplace_back(entry->second = fresh(noun), name);
  return entry->second;
}

std::string Aliases::of_function(const std::string& noun, const std::string& symbol) {
  if (symbol.empty()) return "";
  const std::string bare = dump::bare_name(symbol);
  const auto [family, is_new_family] = functions_.try_emplace(bare);
  if (is_new_family) key_.emplace_back(family->second = fresh(noun), bare);
  const std::string whole(dump::function_name(symbol));
  if (whole == bare) return family->second;
  const auto [instance, is_new] = names_.try_emplace({family->second, whole});
  if (is_new)
    key_.emplace_back(instance->second = fmt::format("{}<{}>", family->second, ++counts_[family->second]), whole);
  return instance->second;
}

}  // namespace cuhang::redact
