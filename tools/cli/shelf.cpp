#include "cli/shelf.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "cli/log.hpp"
#include "collect/native/files.hpp"
#include "collect/reading.hpp"
#include "collect/surroundings.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "dump/folders.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

std::string tame(std::string_view name) {
  std::string tamed(name.substr(0, 48));
  std::ranges::replace_if(
      tamed, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return tamed.empty() || tamed[0] == '.' || tamed[0] == '-' ? "_" + tamed : tamed;
}

// "train.py-20270102T073015-4121/node7-4121-stall1.json". A file's name stays unique if jobs are gathered in one
// folder.
fs::path place_of(const dump::Dump& dump, const std::string& label) {
  const dump::Process& process = dump.process;
  std::string began =
      (process.recorded ? process.record_began : dump.taken).substr(0, sizeof "2027-01-02T07:30:15" - 1);
  std::erase_if(began, [](char c) { return c == '-' || c == ':'; });
  return fs::path(fmt::format("{}-{}-{}", tame(process.name), began, process.pid)) /
         fmt::format("{}-{}-{}.json", tame(process.host), process.pid, label);
}

// Some network mounts give every user's files to one.
bool hides_owners(const dump::Folder& folder, uid_t owner) {
  const std::string probe = fmt::format(".owner-{}-{}", getpid(), record::now());
  const collect::native::Descriptor file(
      openat(folder.descriptor(), probe.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  struct stat made {};
  const bool hides = fstat(file.get(), &made) == 0 && made.st_uid == owner;
  if (file) unlinkat(folder.descriptor(), probe.c_str(), 0);
  return hides;
}

// In a folder that others can write to, someone may have got there first.
void make_private_folder(const fs::path& folder) {
  try {
    const dump::Folder parent(folder.parent_path(), dump::Folder::IfMissing::make);
    const fs::path name = folder.filename();
    struct stat found {};
    if ((mkdirat(parent.descriptor(), name.c_str(), 0700) != 0 && errno != EEXIST) ||
        fstatat(parent.descriptor(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0)
      throw Error(std::strerror(errno));
    if (!S_ISDIR(found.st_mode) || (found.st_uid != geteuid() && !hides_owners(parent, found.st_uid)))
      throw Error("it is there, but is not a folder of this user's");
  } catch (const Error& error) {
    throw Error(fmt::format("cannot make {}: {}", folder.string(), error.what()));
  }
}

fs::path fallback_name() { return fmt::format("cuhang-dumps-{}", geteuid()); }

// The program needs shared memory more than a dump does.
bool is_scarce_memory(const fs::path& directory) {
  constexpr std::uint64_t plenty = 48 << 20;
  struct statvfs space {};
  return directory == record::directory / fallback_name() &&
         (statvfs(record::directory.data(), &space) != 0 || space.f_bavail * space.f_frsize < plenty);
}

}  // namespace

Shelf::Shelf(fs::path directory, const std::string& temporary) : directories_(fallback_directories(temporary)) {
  std::erase(directories_, directory);
  directories_.insert(directories_.begin(), std::move(directory));
}

Shelf::Shelf(const record::Record& record, pid_t pid)
    : Shelf(collect::text_in(record.settings.directory), collect::variable_of(pid, "TMPDIR")) {}

std::vector<fs::path> Shelf::fallback_directories(const std::string& temporary) {
  std::vector<fs::path> directories;
  for (const fs::path& place : std::array<fs::path, 3>{temporary, "/tmp", record::directory}) {
    const fs::path directory = (place / fallback_name()).lexically_normal();
    if (place.is_absolute() && access(place.c_str(), W_OK | X_OK) == 0 &&
        std::ranges::count(directories, directory) == 0)
      directories.push_back(directory);
  }
  return directories;
}

fs::path Shelf::fallback_directory(const std::string& temporary) {
  const std::vector<fs::path> directories = fallback_directories(temporary);
  return directories.empty() ? "/tmp" / fallback_name() : directories.front();
}

std::string Shelf::folder_of(const dump::Job& job) {
  return "job-" + tame(job.id) + (job.restart == 0 ? "" : fmt::format("-restart{}", job.restart));
}

std::string Shelf::name_in_job(const dump::Dump& dump) {
  const std::string rank = dump.job && dump.job->rank ? fmt::format("rank{}-", *dump.job->rank) : "";
  return fmt::format("{}{}-{}", rank, tame(dump.process.host), dump.process.pid);
}

void Shelf::make_job_folder(const fs::path& folder) {
  const fs::path directory = folder.parent_path();
  if (is_scarce_memory(directory)) throw Error("shared memory is too short for a dump");
  if (directory.filename() == fallback_name()) make_private_folder(directory);
  make_private_folder(folder);
}

fs::path Shelf::put(const dump::Dump& dump, const dump::Verdict& verdict, const std::string& label) {
  std::string trouble;
  for (std::size_t i = current_; i < directories_.size(); ++i) {
    fs::path path = directories_[i] / place_of(dump, label);
    try {
      make_job_folder(path.parent_path());
      dump::save(path, dump, verdict);
    } catch (const Error& error) {
      if (trouble.empty()) trouble = error.what();
      continue;
    }
    if (std::exchange(current_, i) != i)
      say(LogLevel::warn, fmt::format("{}; dumps go to {} instead", trouble, directories_[i].string()));
    return path;
  }
  throw Error(trouble + "; no temporary folder takes the dump either");
}

void Shelf::discard(const dump::Dump& dump, const std::string& label) const {
  unlink((directories_[current_] / place_of(dump, label)).c_str());
}

}  // namespace cuhang::cli
