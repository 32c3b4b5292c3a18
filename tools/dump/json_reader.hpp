// Fills structs straight from a parser's events. Building a tree of the JSON first would take most of the time.
#pragma once

#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <string_view>
#include <utility>

#include "dump/traits.hpp"
#include "dump/words.hpp"

namespace cuhang::dump {

// A value, or the beginning of an object or an array.
struct Token {
  enum class Type { null, boolean, natural, number, string, object, array };

  Type type = Type::null;
  std::uint64_t natural = 0;  // Also a boolean's value. A double would round the largest numbers.
  double number = 0;
  std::string_view text = {};

  [[nodiscard]] bool is_number() const { return type == Type::natural || type == Type::number; }
};

struct Shape;

// Where a value goes. Without a shape, it is passed over.
struct Slot {
  void* target = nullptr;
  const Shape* shape = nullptr;
};

// The functions that return text return what the value should have been, or null if it fits.
struct Shape {
  const char* (*take)(Slot& slot, const Token& token);  // Leaves in `slot` what the members or elements go into.
  Slot (*part)(void* target, std::string_view key, std::size_t index);
  const char* (*close)(std::size_t count);
  std::size_t size = 0;  // In memory.
};

template <class T>
Slot slot_for(T& target);

namespace reading {

using Type = Token::Type;

constexpr const char* unless(bool fits, const char* expected) { return fits ? nullptr : expected; }

inline const char* take_address(Slot& slot, const Token& token) {
  if (token.type != Type::string) return "a string";
  if (!token.text.starts_with("0x")) return "an address";
  const auto [end, failure] =
      std::from_chars(token.text.begin() + 2, token.text.end(), *static_cast<std::uint64_t*>(slot.target), 16);
  return unless(failure == std::errc() && end == token.text.end(), "an address");
}

// Some tools write every number with a fraction, and round the largest of 64 bits up to one that has more.
template <class T>
const char* take_whole_number(T& target, const Token& token) {
  if (token.type == Type::natural && std::in_range<T>(token.natural))
    return target = static_cast<T>(token.natural), nullptr;
  const double number = token.is_number() ? token.number : 0.5;
  if (number == static_cast<double>(std::numeric_limits<T>::max()))
    return target = std::numeric_limits<T>::max(), nullptr;
  const bool fits = number == std::floor(number) && number >= static_cast<double>(std::numeric_limits<T>::min()) &&
                    number < static_cast<double>(std::numeric_limits<T>::max()) + 1;
  if (fits) target = static_cast<T>(number);
  return unless(fits, "a whole number in range");
}

template <class T>
const char* take(Slot& slot, const Token& token) {
  T& target = *static_cast<T*>(slot.target);
  if constexpr (is_struct<T> || is<T, std::map>) {
    return unless(token.type == Type::object, "an object");
  } else if constexpr (is<T, std::optional>) {
    slot = slot_for(target.emplace());
    return slot.shape->take(slot, token);
  } else if constexpr (std::is_same_v<T, std::string>) {
    target = token.text;
    return unless(token.type == Type::string, "a string");
  } else if constexpr (requires { target.size(); }) {
    target = {};
    return unless(token.type == Type::array, "an array");
  } else if constexpr (std::is_enum_v<T>) {
    const auto value = value_of<T>(token.text);
    target = value.value_or(target);
    return token.type != Type::string ? "a string" : unless(value.has_value(), "a word that this release knows");
  } else if constexpr (std::is_same_v<T, bool>) {
    target = token.natural != 0;
    return unless(token.type == Type::boolean, "true or false");
  } else if constexpr (std::is_integral_v<T>) {
    return take_whole_number(target, token);
  } else {
    target = token.number;
    return unless(token.is_number(), "a number");
  }
}

template <class T>
Slot part([[maybe_unused]] void* whole, [[maybe_unused]] std::string_view key, [[maybe_unused]] std::size_t index) {
  T& target = *static_cast<T*>(whole);
  Slot slot;
  if constexpr (is_struct<T>) {
    fields(target, [&](std::string_view name, auto&& member) {
      if (name == key) slot = slot_for(member);
    });
  } else if constexpr (is<T, std::map>) {
    slot = slot_for(target[std::string(key)]);
  } else if constexpr (is<T, std::vector>) {
    slot = slot_for(target.emplace_back());
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    if (index < target.size()) slot = slot_for(target[index]);
  }
  return slot;
}

template <class T>
const char* close([[maybe_unused]] std::size_t count) {
  if constexpr (requires { std::tuple_size<T>::value; }) return unless(count == std::tuple_size_v<T>, "three numbers");
  return nullptr;
}

}  // namespace reading

template <class T>
Slot slot_for(T& target) {
  if constexpr (std::is_same_v<T, Hexadecimal>) {
    static constexpr Shape shape{reading::take_address, nullptr, nullptr};
    return {&target.value, &shape};
  } else if constexpr (std::is_same_v<T, Always>) {
    return slot_for(target.value);
  } else {
    static constexpr Shape shape{reading::take<T>, reading::part<T>, reading::close<T>, sizeof(T)};
    return {&target, &shape};
  }
}

}  // namespace cuhang::dump
