#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace cuhang::collect::native {

// The text of source files, as a process sees them. Each file is read once.
class SourceLines {
 public:
  explicit SourceLines(pid_t pid);  // 0 if the process has ended.

  // Trimmed, and cut if long. Empty unless `path` is absolute and names a regular file of modest size.
  std::string line(const std::string& path, std::uint32_t number);

 private:
  const std::string& contents(const std::string& path);

  std::vector<std::string> roots_;
  std::unordered_map<std::string, std::string> files_;
  std::size_t bytes_held_ = 0;
};

}  // namespace cuhang::collect::native
