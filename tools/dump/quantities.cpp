#include "dump/quantities.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cuhang::dump {

std::string duration_text(double seconds) {
  seconds = std::clamp(seconds, 0.0, 1e12);
  if (seconds < 0.095) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 99.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string count_text(std::uint64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", count_text(count / 1000), count % 1000);
}

std::string bytes_text(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view units = "KMGTPE";
  for (; size >= 1024; size /= 1024) units.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", size, units.front());
}

std::string counted(std::uint64_t count, const char* noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string cuda_version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace cuhang::dump
