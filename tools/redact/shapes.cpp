#include "redact/shapes.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <vector>

#include "dump/error.hpp"
#include "redact/call_tables.hpp"

namespace cuhang::redact {
namespace {

// regexec would stop at a zero, and is slow on a very long text.
bool can_be_matched(const std::string& text) { return text.size() <= 4096 && text.find('\0') == std::string::npos; }

// "Memcpy", "Hto" and "D" for cuMemcpyHtoD_v2. None unless it has the form of a call's name.
std::vector<std::string> words_in(const std::string& name) {
  static const Shape call(
      "_{0,2}(cu|cuda|nccl|cl|nvrtc|nvJitLink)[A-Z][A-Za-z0-9]*(_v[0-9]+|_[0-9]+_[0-9])?(_pt(sz|ds))?");
  std::vector<std::string> words;
  if (!call.fits(name)) return words;
  const std::size_t begin = name.find_first_not_of('_');
  for (const char c : name.substr(begin, name.find('_', begin) - begin)) {
    if (std::isupper(c) != 0) words.emplace_back();
    if (!words.empty()) words.back() += c;
  }
  return words;
}

std::set<std::string> known_words() {
  std::set<std::string> known;
  std::string token;
  for (const char c : call_tables) {
    if (c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0) {
      token += c;
      continue;
    }
    for (std::string& word : words_in(token)) known.insert(std::move(word));
    token.clear();
  }
  return known;
}

}  // namespace

Shape::Shape(const std::string& pattern) {
  auto compiled = std::make_unique<regex_t>();
  if (regcomp(compiled.get(), ("^(" + pattern + ")$").c_str(), REG_EXTENDED) != 0)
    throw Error("not a pattern: " + pattern);
  compiled_ = {compiled.release(), [](regex_t* done) { regfree(std::unique_ptr<regex_t>(done).get()); }};
}

bool Shape::fits(const std::string& text) const {
  return can_be_matched(text) && regexec(compiled_.get(), text.c_str(), 0, nullptr, 0) == 0;
}

std::string Shape::group_in(const std::string& text) const {
  std::array<regmatch_t, 3> groups{};
  if (!fits(text) || regexec(compiled_.get(), text.c_str(), groups.size(), groups.data(), 0) != 0 ||
      groups[2].rm_so < 0)
    return "";
  return text.substr(groups[2].rm_so, groups[2].rm_eo - groups[2].rm_so);
}

bool is_api_name(const std::string& name) {
  static const std::set<std::string> known = known_words();
  const std::vector<std::string> words = words_in(name);
  return !words.empty() && std::ranges::all_of(words, [](const std::string& word) { return known.contains(word); });
}

}  // namespace cuhang::redact
