#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "collect/native/files.hpp"

namespace cuhang::collect::native {

// The text of source files, as a process sees them. Each file is read once.
// A file that was written after the code was made from it gives no text, since its lines may have moved.
class SourceLines {
 public:
  // `pid` is 0 if the process has ended. It had started by `began`, in nanoseconds since the epoch.
  explicit SourceLines(pid_t pid, std::int64_t began = never);

  // Trimmed, and cut if long. Empty unless `path` is absolute and names a regular file of modest size.
  // Code whose time of building is not known counts as made when the process started.
  std::string line(const std::string& path, std::uint32_t number, std::optional<std::int64_t> built = std::nullopt);

 private:
  struct File {
    std::string text;
    std::int64_t written = 0;
  };

  const File& file_at(const std::string& path);

  std::vector<std::string> roots_;
  std::int64_t started_;
  std::unordered_map<std::string, File> files_;
  std::size_t bytes_held_ = 0;
};

}  // namespace cuhang::collect::native
