// Demangled C++ names, taken apart and made short enough to read.
#pragma once

#include <cstdint>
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

// "3.2 s", "4 min 10 s".
std::string duration_text(double seconds);

// "1.5 MiB".
std::string bytes_text(std::uint64_t bytes);

// "8,412".
std::string count_text(std::uint64_t count);

}  // namespace cuhang::dump
