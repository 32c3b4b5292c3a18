#include "cli/shelf.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "cli/log.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"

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

// In a folder that others can write to, someone may have got there first.
void make_private_folder(const fs::path& folder, bool for_any_owner) {
  struct stat found {};
  if ((mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) || lstat(folder.c_str(), &found) != 0)
    fail_with_errno("cannot make " + folder.string());
  if (!S_ISDIR(found.st_mode) || (found.st_uid != geteuid() && !for_any_owner))
    throw Error(folder.string() + " is not a folder of this user's");
}

}  // namespace

Shelf::Shelf(fs::path directory, const std::string& temporary)
    : directory_(std::move(directory)), fallback_(fallback_directory(temporary)) {}

fs::path Shelf::fallback_directory(const std::string& temporary) {
  const bool usable = temporary.starts_with('/') && access(temporary.c_str(), W_OK | X_OK) == 0;
  return fs::path(usable ? temporary : "/tmp") / fmt::format("cuhang-dumps-{}", geteuid());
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
  std::error_code failure;
  if (directory.filename() == fallback_directory("").filename()) make_private_folder(directory, false);
  if (fs::create_directories(directory, failure); failure)
    fail_with_errno("cannot make " + directory.string(), failure.value());
  // File systems that map every user to one, as some network mounts do, report another owner for all.
  make_private_folder(folder,
                      (fs::status(directory, failure).permissions() & fs::perms::sticky_bit) == fs::perms::none);
}

fs::path Shelf::put(const dump::Dump& dump, const dump::Verdict& verdict, const std::string& label) {
  fs::path path = directory_ / place_of(dump, label);
  try {
    make_job_folder(path.parent_path());
    dump::save(path, dump, verdict);
    return path;
  } catch (const Error& error) {
    if (directory_ == fallback_) throw;
    say(LogLevel::warn, fmt::format("{}; dumps go to {} instead", error.what(), fallback_.string()));
    directory_ = fallback_;
    return put(dump, verdict, label);
  }
}

void Shelf::discard(const dump::Dump& dump, const std::string& label) const {
  unlink((directory_ / place_of(dump, label)).c_str());
}

}  // namespace cuhang::cli
