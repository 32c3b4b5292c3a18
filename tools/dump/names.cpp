#include "dump/names.hpp"

#include <algorithm>
#include <cctype>

namespace cuhang::dump {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view anonymous = "(anonymous namespace)::";

int depth_change(char c) {
  return std::string_view("<([{").find(c) != npos ? 1 : std::string_view(">)]}").find(c) != npos ? -1 : 0;
}

// Where the parameter list opens: the bracket that matches the last closing one, if only qualifiers follow that.
std::size_t parameters_at(std::string_view symbol) {
  const std::size_t close = symbol.rfind(')');
  if (close == npos || symbol.find_first_of(":>}", close) != npos) return npos;
  int depth = 0;
  for (std::size_t i = close + 1; i-- > 0;) {
    depth += symbol[i] == ')' ? 1 : symbol[i] == '(' ? -1 : 0;
    if (depth == 0) return i;
  }
  return npos;
}

// The keyword, and not the end of a name such as apply_operator.
bool ends_with_operator(std::string_view text) {
  constexpr std::string_view keyword = "operator";
  if (!text.ends_with(keyword)) return false;
  text.remove_suffix(keyword.size());
  return text.empty() || (text.back() != '_' && std::isalnum(static_cast<unsigned char>(text.back())) == 0);
}

// Template arguments deeper than `levels` give way to `filler`.
std::string fold(std::string_view name, int levels, std::string_view filler) {
  std::string folded;
  int depth = 0;
  for (const char c : name) {
    const std::string_view before(folded.data(), folded.size() - (folded.ends_with('<') ? 1 : 0));
    const bool is_operator = c == '<' && depth <= levels && ends_with_operator(before);
    if (c == '<' && !is_operator && ++depth == levels + 1) folded += filler;
    if (depth <= levels) folded += c;
    if (c == '>' && depth > 0) --depth;
  }
  return folded;
}

// Numba puts a long hash into such a tag of each kernel's name.
std::string without_abi_tags(std::string_view name) {
  std::string plain;
  for (std::size_t tag = 0; (tag = name.find("[abi:")) != npos;
       name.remove_prefix(std::min(name.find(']', tag), name.size() - 1) + 1))
    plain += name.substr(0, tag);
  return plain += name;
}

}  // namespace

std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  int depth = 0;
  for (std::size_t begin = 0, i = 0; i <= text.size(); ++i) {
    if (i < text.size()) depth = std::max(0, depth + depth_change(text[i]));
    if (i < text.size() && (depth != 0 || separators.find(text[i]) == npos)) continue;
    std::string_view piece = text.substr(begin, i - begin);
    piece.remove_prefix(std::min(piece.find_first_not_of(' '), piece.size()));
    if (!piece.empty()) pieces.push_back(piece);
    begin = i + 1;
  }
  return pieces;
}

std::string_view function_name(std::string_view symbol) {
  const std::size_t parameters = parameters_at(symbol);
  const std::string_view name = symbol.substr(0, parameters);
  // Only a template's name has its return type in front.
  if (parameters == npos || !name.ends_with('>')) return name;
  const auto words = split_outside_brackets(name, " ");
  // The name itself has a blank in "operator new", and in the "f() const::" before a method's lambda.
  auto first = words.end() - 1;
  while (first != words.begin() && (ends_with_operator(first[-1]) || first->starts_with("const::"))) --first;
  return name.substr(first->data() - name.data());
}

std::string short_name(std::string_view symbol, std::size_t width) {
  std::string name = without_abi_tags(function_name(symbol));
  for (std::size_t at = 0; (at = name.find(anonymous, at)) != npos;) name.erase(at, anonymous.size());
  for (int levels = 2; levels >= 0 && name.size() > width; --levels) name = fold(name, levels, "<...>");
  return name.size() <= 2 * width ? name : name.substr(0, 2 * width - 3) + "...";
}

std::string bare_name(std::string_view symbol) {
  const std::string name = fold(without_abi_tags(function_name(symbol)), 0, "");
  const std::size_t scope = name.rfind("::");
  return scope == npos ? name : name.substr(scope + 2);
}

std::vector<std::string_view> parameter_types(std::string_view symbol) {
  const std::size_t open = parameters_at(symbol);
  if (open == npos) return {};
  return split_outside_brackets(symbol.substr(open + 1, symbol.rfind(')') - open - 1), ",");
}

}  // namespace cuhang::dump
