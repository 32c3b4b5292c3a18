#include "render/page.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cuhang::render {
namespace {

constexpr auto npos = std::string_view::npos;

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
  const bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
                        point == 0x200e || point == 0x200f || point == 0x61c;
  const bool is_character = point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
  return point >= lowest && is_character && !reorders ? length : 0;
}

// How much of a printable text fits. Every wide character takes three bytes or more, and all those count as wide.
std::size_t bytes_within(std::string_view text, std::size_t columns) {
  std::size_t end = 0;
  while (end < text.size()) {
    const std::size_t length = std::max<std::size_t>(safe_length(text.substr(end)), 1);
    const std::size_t needed = length >= 3 ? 2 : 1;
    if (needed > columns) break;
    columns -= needed;
    end += length;
  }
  return end;
}

// At a blank if there is one. Otherwise a path stays whole, and a name is cut, where it can be after a scope or a
// list's item.
std::size_t end_of_line(std::string_view text, std::size_t room) {
  const std::size_t edge = bytes_within(text, room);
  if (edge == text.size()) return edge;
  if (const std::size_t blank = text.rfind(' ', edge); blank != npos && blank != 0) return blank;
  const std::string_view word = text.substr(0, text.find(' ', 1));
  if (word.find('/') != npos || word.ends_with(".json")) return word.size();
  const std::size_t joint = text.find_last_of(":,<(", edge - 1);
  return joint != npos && joint > edge / 2 ? joint + 1 : edge;
}

// A label ends with two blanks or more, near the start of its line.
std::size_t end_of_label(std::string_view text) {
  constexpr std::size_t widest_label = 32;
  const std::size_t blanks = text.substr(0, widest_label).rfind("  ");
  return blanks == npos ? 0 : blanks + 2;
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
    return std::isalnum(c) != 0 || std::string_view("/._-+:@").find(c) != npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

void Page::put(std::string_view text) { (text_ += text.substr(0, text.find_last_not_of(' ') + 1)) += '\n'; }

const std::string& Page::keep(std::string_view raw) {
  return blocks_.back().rows.emplace_back(printable(raw.substr(0, raw.find_last_not_of(' ') + 1)));
}

void Page::wrap(std::string_view row, std::size_t lead, std::size_t hanging) {
  std::string start(row.substr(0, lead));
  for (std::string_view text = row.substr(start.size()); !text.empty(); start.assign(hanging, ' ')) {
    const std::size_t end = end_of_line(text, std::max<std::size_t>(width - std::min(width, start.size()), 20));
    put(start + std::string(text.substr(0, end)));
    text.remove_prefix(std::min(text.find_first_not_of(' ', end), text.size()));
  }
}

void Page::line(std::string_view raw) {
  const std::string& row = keep(raw);
  const std::size_t lead = end_of_label(row);
  wrap(row, lead, row.find_first_not_of(' ') < lead ? lead : lead + 2);
}

void Page::verbatim(std::string_view raw) { put(keep(raw)); }

void Page::clipped(std::string_view raw) {
  const std::string& row = keep(raw);
  put(bytes_within(row, width) == row.size() ? row : row.substr(0, bytes_within(row, width - 3)) + "...");
}

void Page::prose(std::string_view lead, std::string_view raw) {
  if (!raw.empty()) wrap(keep(std::string(lead) += raw), lead.size(), lead.size());
}

void Page::gap() {
  if (blocks_.back().rows.empty()) return;
  blocks_.emplace_back();
  text_ += '\n';
}

std::string fitted(std::string_view text) {
  Page page;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    line.empty() ? page.gap() : page.line(line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return page.text();
}

}  // namespace cuhang::render
