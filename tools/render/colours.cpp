#include "render/colours.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cuhang::render {
namespace {

constexpr const char* bold = "1";
constexpr const char* red = "1;31";
constexpr const char* green = "32";
constexpr const char* yellow = "33";

struct Keyword {
  std::size_t column;
  std::string_view word;
  const char* style;
};

// Those of a report, of `cuhang doctor` and of `cuhang ps`.
constexpr auto keywords = std::to_array<Keyword>({
    {12, "STUCK", red},
    {12, "ONE OF", red},
    {2, "fix:", green},
    {2, "next:", green},
    {2, "note:", yellow},
    {2, "missing:", yellow},
    {0, "ok", green},
    {0, "note", yellow},
    {0, "FAILED", red},
    {0, "HUNG", red},
    {15, "stuck", red},
    {15, "faulted", red},
    {15, "slow", yellow},
});

std::string painted(std::string_view line, std::size_t begin, std::size_t size, const char* style) {
  return fmt::format("{}\x1b[{}m{}\x1b[m{}", line.substr(0, begin), style, line.substr(begin, size),
                     line.substr(begin + size));
}

// In a table two blanks or more follow a word, which tells it from the same word in a sentence.
bool has(std::string_view line, const Keyword& keyword) {
  const std::string wanted = std::string(keyword.word) + (keyword.word.ends_with(':') ? " " : "  ");
  return line.size() > keyword.column && line.substr(keyword.column).starts_with(wanted);
}

}  // namespace

std::string coloured(std::string_view text) {
  const std::size_t headline_end = text.starts_with("cuhang: ") ? text.find("\n\n") : std::string_view::npos;
  std::string shown;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    const auto* keyword = std::ranges::find_if(keywords, [&](const Keyword& one) { return has(line, one); });
    shown += headline_end != std::string_view::npos && at < headline_end ? painted(line, 0, line.size(), bold)
             : keyword != keywords.end() ? painted(line, keyword->column, keyword->word.size(), keyword->style)
                                         : std::string(line);
    shown += '\n';
    at += line.size() + 1;
  }
  return shown;
}

}  // namespace cuhang::render
