#include "collect/jit_cache.hpp"

#include <unistd.h>

#include <filesystem>

#include "collect/native/files.hpp"
#include "collect/surroundings.hpp"
#include "dump/lookup.hpp"

namespace cuhang::collect {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t default_limit = 1 << 30;
constexpr std::uint64_t least_useful_space = 1 << 20;

std::uint64_t bytes_under(const fs::path& folder) {
  constexpr int most_files = 20'000;
  std::uint64_t bytes = 0;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  for (int seen = 0; !error && entry != end(entry) && seen < most_files; entry.increment(error), ++seen) {
    std::error_code no_file;
    if (const std::uintmax_t size = entry->file_size(no_file); !no_file) bytes += size;
  }
  return bytes;
}

// The driver makes the folders that are missing.
std::string problem_with(const fs::path& wanted) {
  std::error_code error;
  const fs::path folder = native::nearest_existing(wanted);
  const fs::space_info space = fs::space(folder, error);
  if (!fs::is_directory(folder, error) || space.capacity == 0 || access(folder.c_str(), W_OK | X_OK) != 0)
    return "its folder cannot be written";
  return space.available < least_useful_space ? "its file system is full" : "";
}

}  // namespace

dump::JitCache jit_cache_of(const dump::Settings& settings, pid_t pid) {
  if (dump::setting(settings, "CUDA_CACHE_DISABLE") == "1") return {.problem = "CUDA_CACHE_DISABLE is set"};
  const std::string home = variable_of(pid, "HOME");
  const std::string chosen = dump::setting(settings, "CUDA_CACHE_PATH");
  if (chosen.empty() && home.empty()) return {.problem = "neither HOME nor CUDA_CACHE_PATH is set"};
  const fs::path folder = fs::path(native::read_link(native::proc_path(pid, "cwd"))) /
                          (chosen.empty() ? home + "/.nv/ComputeCache" : chosen);
  const std::uint64_t limit =
      native::parse_number(dump::setting(settings, "CUDA_CACHE_MAXSIZE"), 10).value_or(default_limit);
  return {folder, limit == 0 ? "CUDA_CACHE_MAXSIZE is 0" : problem_with(folder), bytes_under(folder), limit};
}

}  // namespace cuhang::collect
