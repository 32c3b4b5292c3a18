#include "collect/arguments.hpp"

#include <fmt/format.h>

#include "collect/native/files.hpp"
#include "collect/values.hpp"
#include "dump/words.hpp"

namespace cuhang::collect {
namespace {

template <class T>
T take(std::string_view& bytes) {
  const T value = value_from<T>(bytes);
  bytes.remove_prefix(std::min(sizeof value, bytes.size()));
  return value;
}

std::string take_value(std::string_view type, std::string_view& bytes) {
  if (type == "ptr") return fmt::format("{:#x}", take<std::uint64_t>(bytes));
  if (type == "size") return std::to_string(take<std::uint64_t>(bytes));
  if (type == "int") return std::to_string(take<std::int32_t>(bytes));
  if (type == "uint") return std::to_string(take<std::uint32_t>(bytes));
  return fmt::format("{}", fmt::join(take<std::array<std::uint32_t, 3>>(bytes), "x"));
}

// With no type to go by, a small number is shown as one and anything else as its bits.
std::string scalar_text(std::string_view type, std::string_view bytes) {
  const auto bits = value_from<std::uint64_t>(bytes);
  const unsigned spare = 64 - 8 * bytes.size();
  const auto number = static_cast<std::int64_t>(bits << spare) >> spare;
  if (type == "float" && bytes.size() == sizeof(float)) return fmt::format("{}", value_from<float>(bytes));
  if (type == "double" && bytes.size() == sizeof(double)) return fmt::format("{}", value_from<double>(bytes));
  if (type.ends_with('*')) return fmt::format("{:#x}", bits);
  if (type.starts_with("unsigned ")) return std::to_string(bits);
  const bool is_signed = type == "int" || type == "long" || type == "long long" || type == "short";
  constexpr std::int64_t small = 1 << 28;
  return is_signed || (-small < number && number < small) ? std::to_string(number) : fmt::format("{:#x}", bits);
}

}  // namespace

CallTypes::CallTypes(std::string_view lines) {
  for (const std::string_view line : native::split(lines, '\n')) {
    const auto words = native::split(line, ' ');
    CallType& type = types_.emplace_back();
    if (words.size() < 2) continue;
    type.name = words[0];
    type.action = dump::value_of<dump::Action>(words[1]).value_or(dump::Action::other);
    for (const std::string_view word : std::span(words).subspan(2)) {
      type.parameters.emplace_back(word.substr(0, word.find(':')), word.substr(word.find(':') + 1));
    }
  }
}

std::vector<dump::Argument> call_arguments(const CallType& type, const record::Invocation& invocation) {
  std::vector<dump::Argument> arguments;
  std::string_view bytes = bytes_of(invocation.cells);
  for (const auto& [name, kind] : type.parameters) {
    if (!bytes.empty()) arguments.push_back({name, take_value(kind, bytes)});
  }
  return arguments;
}

std::vector<dump::Argument> kernel_arguments(const std::vector<std::string_view>& types,
                                             const record::Scalars& scalars) {
  std::vector<dump::Argument> arguments;
  std::string_view bytes = bytes_of(scalars.bytes);
  for (std::size_t index = 0; index < 32; ++index) {
    const std::size_t size = record::scalar_size(scalars.sizes >> 2 * index);
    if (size == 0 || size > bytes.size()) continue;
    const std::string_view type = index < types.size() ? types[index] : "";
    arguments.push_back({fmt::format("arg{}", index + 1), scalar_text(type, bytes.substr(0, size))});
    bytes.remove_prefix(size);
  }
  return arguments;
}

}  // namespace cuhang::collect
