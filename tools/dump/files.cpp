#include "dump/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <random>
#include <utility>

#include "dump/error.hpp"
#include "dump/folders.hpp"
#include "dump/json.hpp"

namespace cuhang::dump {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<FILE, decltype([](FILE* file) { std::fclose(file); })>;

// Stops after the first block that reaches `enough`.
std::string read_text(const fs::path& path, std::size_t enough = SIZE_MAX) {
  const File file(std::fopen(path.c_str(), "re"));
  if (!file) throw Error(std::strerror(errno));
  const Error too_large(fmt::format("it is larger than {} MB, the limit for a dump", largest_dump >> 20));
  struct stat facts {};
  if (fstat(fileno(file.get()), &facts) == 0 && std::cmp_greater(facts.st_size, largest_dump)) throw Error(too_large);
  std::string text;
  text.reserve(std::min<std::size_t>(facts.st_size, enough));
  std::array<char, 1 << 16> block;
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    if (text.size() + size > largest_dump) throw Error(too_large);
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

void replace_file(const Folder& folder, const fs::path& name, const std::string& text) {
  const int at = folder.descriptor();
  if (struct stat found{};
      name.empty() || (fstatat(at, name.c_str(), &found, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(found.st_mode)))
    throw Error("it is a link, a folder or a device, and not a file");
  std::random_device source;
  const std::string draft = fmt::format(".cuhang-{:08x}{:08x}", source(), source());
  const int descriptor = openat(at, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor >= 0 && write_text(descriptor, text) && renameat(at, draft.c_str(), at, name.c_str()) == 0) return;
  const int failure = errno;
  if (descriptor >= 0) unlinkat(at, draft.c_str(), 0);
  throw Error(std::strerror(failure));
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
  try {
    replace_file(Folder(path.parent_path()), path.filename(), text);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot write {}: {}", path.string(), error.what()));
  }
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
