#include "render/page.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cuhang::render {
namespace {

// The length of the UTF-8 character that the text begins with, or zero if it is invalid or not safe to print.
std::size_t safe_length(std::string_view text) {
  const auto byte = [&](std::size_t i) -> unsigned {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  if (byte(0) < 0x80) return byte(0) >= ' ' && byte(0) != 0x7f ? 1 : 0;
  const std::size_t length = byte(0) >= 0xf8 ? 0 : byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : byte(0) >= 0xc0 ? 2 : 0;
  unsigned point = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    point = point << 6 | (byte(i) & 0x3f);
  }
  const unsigned lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  const bool is_character = point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
  return point >= lowest && is_character && !reorders ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = safe_length(text);
    if (length != 0) shown += text.substr(0, length);
    if (length == 0) shown += text[0] == '\t' ? " " : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return shown;
}

std::string quoted(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-+:@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

void Page::line(std::string_view text) { text_ += printable(text.substr(0, text.find_last_not_of(' ') + 1)) + '\n'; }

void Page::clipped(std::string_view raw) {
  const std::string text = printable(raw);
  if (text.size() <= width) return line(text);
  std::size_t end = width - 3;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  line(text.substr(0, end) + "...");
}

void Page::prose(std::string_view lead, std::string_view raw) {
  const std::string escaped = printable(raw);
  std::string_view text = escaped;
  std::string start(lead);
  const std::size_t room = std::max<std::size_t>(width - std::min(width, lead.size()), 20);
  while (!text.empty()) {
    std::size_t end = text.size() <= room ? text.size() : text.rfind(' ', room);
    if (end == std::string_view::npos || end == 0) end = std::min(text.find(' ', 1), text.size());
    line(start + std::string(text.substr(0, end)));
    text.remove_prefix(std::min(text.find_first_not_of(' ', end), text.size()));
    start.assign(lead.size(), ' ');
  }
}

void Page::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

}  // namespace cuhang::render
