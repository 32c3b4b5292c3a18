#include "collect/native/source_lines.hpp"

#include <algorithm>
#include <string_view>

#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/module_finder.hpp"
#include "record/clock.hpp"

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

// /proc counts in ticks, and a script may be written a moment before it is run.
std::int64_t start_of(pid_t pid) {
  constexpr double leeway = 0.1;
  const double age = pid != 0 ? age_of(pid) : 0;
  return age == 0 ? never
                  : record::read_clock(CLOCK_REALTIME) - static_cast<std::int64_t>((age - leeway) * record::second);
}

}  // namespace

SourceLines::SourceLines(pid_t pid, std::int64_t began)
    : roots_(file_roots(pid)), started_(std::min(began, start_of(pid))) {}

std::string SourceLines::line(const std::string& path, std::uint32_t number, std::optional<std::int64_t> built) {
  if (number == 0 || !path.starts_with('/')) return {};
  const File& file = file_at(path);
  return file.written > built.value_or(started_) ? "" : shorten(trim(nth_line(file.text, number)));
}

const SourceLines::File& SourceLines::file_at(const std::string& path) {
  if (bytes_held_ > max_bytes_held) {
    files_.clear();
    bytes_held_ = 0;
  }
  const auto [entry, is_new] = files_.try_emplace(path);
  if (!is_new) return entry->second;
  for (const std::string& root : roots_) {
    if (auto text = read_regular_file(root + path, max_file_size)) {
      bytes_held_ += text->size();
      entry->second = {std::move(*text), times_of(open_regular_file(root + path)).written};
      break;
    }
  }
  return entry->second;
}

}  // namespace cuhang::collect::native
