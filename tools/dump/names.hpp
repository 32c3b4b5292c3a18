// Demangled C++ names, taken apart and made short enough to read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuhang::dump {

// Without the return type and the parameters: "ns::scale<float>".
std::string_view function_name(std::string_view symbol);

// The same, with template arguments folded to <...> from the innermost outwards until it is short.
std::string short_name(std::string_view symbol, std::size_t width = 60);

// Without namespaces and template arguments either: "scale".
std::string bare_name(std::string_view symbol);

std::vector<std::string_view> parameter_types(std::string_view symbol);

// Cuts at each separator that stands outside all brackets, and drops blank pieces.
std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separators);

}  // namespace cuhang::dump
