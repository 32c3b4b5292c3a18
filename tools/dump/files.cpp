#include "dump/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "dump/error.hpp"
#include "dump/json.hpp"

namespace cuhang::dump {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<FILE, decltype([](FILE* file) { std::fclose(file); })>;

// Stops after the first block that reaches `enough`.
std::string read_text(const fs::path& path, std::size_t enough = SIZE_MAX) {
  const File file(std::fopen(path.c_str(), "re"));
  if (!file) throw Error(std::strerror(errno));
  std::string text;
  std::array<char, 1 << 16> block;
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    if (text.size() + size > largest_dump)
      throw Error(fmt::format("it is larger than {} MB, the limit for a dump", largest_dump >> 20));
    if (text.append(block.data(), size).size() >= enough) break;
  }
  if (std::ferror(file.get()) != 0) throw Error(std::strerror(errno));
  return text;
}

bool write_text(int descriptor, const std::string& text) {
  const File file(fdopen(descriptor, "w"));
  return file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() && std::fflush(file.get()) == 0 &&
         (fsync(descriptor) == 0 || errno == EINVAL);
}

}  // namespace

Dump load(const fs::path& path) {
  try {
    return from_json(read_text(path));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

Head load_head(const fs::path& path) {
  try {
    return head_from_json(read_text(path, 1));
  } catch (const Error&) {
    Dump dump = load(path);
    return {std::move(dump.process), std::move(dump.job)};
  }
}

void save(const fs::path& path, const Dump& dump, const Verdict& verdict) { save_text(path, to_json(dump, verdict)); }

void save_text(const fs::path& path, const std::string& text) {
  std::error_code absent;
  if (const auto status = fs::symlink_status(path, absent); fs::exists(status) && !fs::is_regular_file(status)) {
    throw Error(fmt::format("cannot write {}: it is a link, a folder or a device, and not a file", path.string()));
  }
  std::string draft = path.parent_path() / ".cuhang-XXXXXX";
  const int descriptor = mkostemp(draft.data(), O_CLOEXEC);
  if (descriptor >= 0 && write_text(descriptor, text) && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int failure = errno;
  if (descriptor >= 0) unlink(draft.c_str());
  fail_with_errno("cannot write " + path.string(), failure);
}

std::vector<fs::path> list(const fs::path& folder) {
  constexpr int deepest_folder = 3;
  std::vector<std::pair<fs::file_time_type, fs::path>> found;
  std::error_code failure;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, failure);
  for (; !failure && entry != fs::recursive_directory_iterator(); entry.increment(failure)) {
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || entry.depth() == deepest_folder) entry.disable_recursion_pending();
    std::error_code vanished;
    if (hidden || entry->path().extension() != ".json" || !entry->is_regular_file(vanished)) continue;
    found.emplace_back(entry->last_write_time(vanished), entry->path());
  }
  if (failure) throw Error(fmt::format("{}: {}", folder.string(), failure.message()));
  std::ranges::sort(found, std::greater());
  std::vector<fs::path> paths;
  std::ranges::transform(found, std::back_inserter(paths), [](const auto& dated) { return dated.second; });
  return paths;
}

}  // namespace cuhang::dump
