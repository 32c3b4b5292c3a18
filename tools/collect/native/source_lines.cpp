#include "collect/native/source_lines.hpp"

#include <string_view>

#include "collect/native/files.hpp"
#include "collect/native/module_finder.hpp"

namespace cuhang::collect::native {
namespace {

constexpr std::size_t max_file_size = 8 << 20;
constexpr std::size_t max_bytes_held = 64 << 20;
constexpr std::size_t max_line_length = 200;

std::string_view nth_line(std::string_view text, std::uint32_t number) {
  for (; number > 1; --number) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find('\n'));
}

bool continues_utf8_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

std::string shorten(std::string_view line) {
  if (line.size() <= max_line_length) return std::string(line);
  std::size_t length = max_line_length;
  while (length > 0 && continues_utf8_character(line[length])) --length;
  return std::string(line.substr(0, length)) + "...";
}

}  // namespace

SourceLines::SourceLines(pid_t pid) : roots_(file_roots(pid)) {}

std::string SourceLines::line(const std::string& path, std::uint32_t number) {
  if (number == 0 || !path.starts_with('/')) return {};
  return shorten(trim(nth_line(contents(path), number)));
}

const std::string& SourceLines::contents(const std::string& path) {
  if (bytes_held_ > max_bytes_held) {
    files_.clear();
    bytes_held_ = 0;
  }
  const auto [entry, is_new] = files_.try_emplace(path);
  if (!is_new) return entry->second;
  for (const std::string& root : roots_) {
    if (auto text = read_regular_file(root + path, max_file_size)) {
      bytes_held_ += text->size();
      entry->second = std::move(*text);
      break;
    }
  }
  return entry->second;
}

}  // namespace cuhang::collect::native
