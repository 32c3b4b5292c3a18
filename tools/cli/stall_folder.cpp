#include "cli/stall_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "cli/shelf.hpp"
#include "collect/native/files.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;
namespace native = collect::native;

constexpr const char* token_file = ".token";
constexpr const char* open_file = ".open";
constexpr const char* recovered_file = ".recovered";
constexpr const char* ended_file = ".ended";
constexpr const char* note_file = ".verdict";
constexpr std::string_view core_prefix = ".core-";
constexpr std::string_view prefix = "stall";
constexpr std::size_t recovered_kept = 8;

// NFS may show a file's old time for a minute.
constexpr std::chrono::seconds longest_silence{150};

std::uint64_t random_number() {
  std::random_device source;
  return std::uint64_t{source()} << 31 | source() | 1;
}

fs::path folder_of(const fs::path& job, std::uint64_t number) { return job / fmt::format("{}{}", prefix, number); }

// Newest first.
std::vector<std::uint64_t> numbers_in(const fs::path& job) {
  std::vector<std::uint64_t> numbers;
  for (const fs::path& path : native::entries_of(job)) {
    const std::string name = path.filename();
    if (const auto number =
            name.starts_with(prefix) ? native::parse_number(name.substr(prefix.size()), 10) : std::nullopt)
      numbers.push_back(*number);
  }
  std::ranges::sort(numbers, std::greater());
  return numbers;
}

std::optional<fs::file_time_type> time_of(const fs::path& path) {
  std::error_code absent;
  const fs::file_time_type time = fs::last_write_time(path, absent);
  return absent ? std::nullopt : std::optional(time);
}

std::optional<fs::file_time_type> time_now_in(const fs::path& folder) {
  std::string probe = folder / ".clock-XXXXXX";
  if (!native::Descriptor(mkostemp(probe.data(), O_CLOEXEC))) return std::nullopt;
  const auto time = time_of(probe);
  unlink(probe.c_str());
  return time;
}

std::string read_small(const fs::path& path) { return native::read_regular_file(path, 1 << 20).value_or(""); }

bool is_joinable(const fs::path& stall, double age) {
  const auto beat = time_of(stall / open_file);
  const auto began = beat ? time_of(stall / token_file) : std::nullopt;
  const auto now = began ? time_now_in(stall.parent_path()) : std::nullopt;
  return now && *now - *beat < longest_silence && std::chrono::duration<double>(*now - *began).count() < age;
}

// It is filled under another name, so that nobody finds it half made. Of those that race, one rename succeeds.
bool make(const fs::path& stall) {
  std::string draft = stall.parent_path() / ".stall-XXXXXX";
  if (mkdtemp(draft.data()) == nullptr) return false;
  std::error_code failure;
  try {
    dump::save_text(fs::path(draft) / token_file, std::to_string(random_number()));
    dump::save_text(fs::path(draft) / open_file, "");
  } catch (const Error&) {
    fs::remove_all(draft, failure);
    throw;
  }
  const bool made = std::rename(draft.c_str(), stall.c_str()) == 0;
  if (!made) fs::remove_all(draft, failure);
  return made;
}

// Under another name first, so that no latecomer adds a dump to it.
void remove_folder(const fs::path& stall) {
  const fs::path hidden = stall.parent_path() / fmt::format(".gone-{}", random_number());
  std::error_code failure;
  if (std::rename(stall.c_str(), hidden.c_str()) == 0) fs::remove_all(hidden, failure);
}

}  // namespace

StallFolder::StallFolder(const fs::path& job, std::uint64_t number, bool is_speaker)
    : path_(folder_of(job, number)),
      number_(number),
      token_(native::parse_number(read_small(path_ / token_file), 10).value_or(0)),
      is_speaker_(is_speaker) {}

std::optional<StallFolder> StallFolder::join(const fs::path& job, double age) {
  const std::vector<std::uint64_t> numbers = numbers_in(job);
  if (numbers.empty() || !is_joinable(folder_of(job, numbers.front()), age)) return std::nullopt;
  try {
    Shelf::make_job_folder(job);
  } catch (const Error&) {
    return std::nullopt;  // It is another user's.
  }
  return StallFolder(job, numbers.front(), false);
}

StallFolder StallFolder::join_or_open(const fs::path& job, double age) {
  for (int attempt = 0; attempt < 8; ++attempt) {
    Shelf::make_job_folder(job);
    const std::vector<std::uint64_t> numbers = numbers_in(job);
    const std::uint64_t newest = numbers.empty() ? 0 : numbers.front();
    if (is_joinable(folder_of(job, newest), age)) return {job, newest, false};
    if (make(folder_of(job, newest + 1))) return {job, newest + 1, true};
  }
  fail_with_errno("cannot make a folder in " + job.string());
}

bool StallFolder::exists() const { return read_small(path_ / token_file) == std::to_string(token_); }

StallFolder::Status StallFolder::status() {
  if (!exists()) return Status::recovered;
  const auto beat = time_of(path_ / open_file);
  if (!beat) return time_of(path_ / ended_file) ? Status::ended : Status::recovered;
  if (std::exchange(last_beat_, *beat) != *beat) heard_at_ = std::chrono::steady_clock::now();
  return std::chrono::steady_clock::now() - heard_at_ < longest_silence ? Status::open : Status::abandoned;
}

std::string StallFolder::read_note() const { return read_small(path_ / note_file); }

void StallFolder::mark_core(bool is_pending) {
  if (is_pending == !core_mark_.empty()) return;
  if (!is_pending) return void(unlink(std::exchange(core_mark_, {}).c_str()));
  core_mark_ = path_ / fmt::format("{}{}", core_prefix, random_number());
  const native::Descriptor mark(open(core_mark_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

bool StallFolder::has_pending_core() const {
  return std::ranges::any_of(native::entries_of(path_),
                             [](const fs::path& path) { return path.filename().string().starts_with(core_prefix); });
}

void StallFolder::beat() const { utimensat(AT_FDCWD, (path_ / open_file).c_str(), nullptr, AT_SYMLINK_NOFOLLOW); }

void StallFolder::write_note(const std::string& text) const { dump::save_text(path_ / note_file, text); }

void StallFolder::end() const { std::rename((path_ / open_file).c_str(), (path_ / ended_file).c_str()); }

void StallFolder::recover() const {
  std::rename((path_ / open_file).c_str(), (path_ / recovered_file).c_str());
  std::size_t seen = 0;
  for (const std::uint64_t number : numbers_in(path_.parent_path())) {
    const fs::path stall = folder_of(path_.parent_path(), number);
    if (time_of(stall / recovered_file) && ++seen > recovered_kept) remove_folder(stall);
  }
}

void StallFolder::remove() const {
  remove_folder(path_);
  rmdir(path_.parent_path().c_str());
}

}  // namespace cuhang::cli
