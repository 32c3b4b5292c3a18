// Reading files whose names come from another process, and those of /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cuhang::collect::native {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Refuses anything but a regular file: opening a FIFO blocks, and opening a device has effects.
Descriptor open_regular_file(const std::string& path);

// Nothing if the file is not regular or is larger than `limit`.
std::optional<std::string> read_regular_file(const std::string& path, std::size_t limit);

// In nanoseconds since the epoch, and `never` if they cannot be had. A change of owner or name counts for `changed`.
inline constexpr std::int64_t never = INT64_MAX;
struct FileTimes {
  std::int64_t written = never;
  std::int64_t changed = never;
};
FileTimes times_of(const Descriptor& file);

// These give an empty string on failure.
std::string read_proc_file(const std::string& path);
std::string read_link(const std::string& path);

// Empty on failure.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
std::vector<std::string> matches_of(const std::string& pattern);

// The path itself, or else the nearest folder above it that is there.
std::filesystem::path nearest_existing(std::filesystem::path path);

bool is_program(const std::filesystem::path& path);

std::string proc_path(pid_t pid, std::string_view entry);

// By which another process can open it, while this one lives.
std::string path_of(const Descriptor& file);

// Points stdin, stdout and stderr at /dev/null.
void let_go_of_standard_streams();

// Empty pieces are kept, except after the last separator.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::optional<std::uint64_t> parse_number(std::string_view text, int base);

// From a line such as "VmRSS:  120 kB", in bytes. Zero if there is no such line.
std::uint64_t labelled_amount(std::string_view text, std::string_view label);

std::string to_hex(std::span<const std::uint8_t> bytes);

}  // namespace cuhang::collect::native
