// Tells the kinds of member apart, for code that walks a dump through `fields`.
#pragma once

#include "dump/fields.hpp"

namespace cuhang::dump {

template <class T, template <class...> class Template>
inline constexpr bool is = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_struct = requires(T& value) {
  fields(value, [](const char*, auto&&) {});
};

}  // namespace cuhang::dump
