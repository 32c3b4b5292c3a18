#include "cli/aftermath.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/environment.hpp"
#include "cli/log.hpp"
#include "cli/shelf.hpp"
#include "cli/taking.hpp"
#include "collect/native/files.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "dump/lookup.hpp"
#include "record/pace.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;
using collect::RecordMapping;

constexpr record::Nanoseconds patience_with_collector = 5 * record::second;

fs::path resolved(const fs::path& folder) {
  std::error_code failure;
  return (fs::weakly_canonical(fs::absolute(folder, failure), failure) / "").lexically_normal();
}

bool is_untold(const RecordMapping& record) {
  const record::Header& header = record.live().header;
  return header.pulse.stage != record::Stage::gone && !header.is_compiler &&
         record::load(header.requests.reported) == 0 && dump::is_using_cuda(read_leftover(record).dump);
}

void dump_leftover(RecordMapping record, const fs::path& folder) {
  const Taken taken = take_dead(std::move(record), dump::Trigger::interrupt);
  record::Record& left = taken.record->live();
  const fs::path path = Shelf(folder, own_variable("TMPDIR")).put(taken.dump, diagnose::diagnose(taken.dump), "ended");
  const record::Nanoseconds silence =
      record::now() - std::clamp<record::Nanoseconds>(left.header.pulse.beat_at, 0, record::now());
  const timespec ended = record::to_timespec(record::read_clock(CLOCK_REALTIME) - silence);
  utimensat(AT_FDCWD, path.c_str(), std::array{ended, ended}.data(), AT_SYMLINK_NOFOLLOW);
  record::store(left.header.requests.reported, 1);
  // The other ranks may yet come to wait for it.
  if (!record::may_be_a_rank(left)) taken.record->remove();
}

bool takes_dumps(const fs::path& wanted) {
  constexpr std::uintmax_t room_for_one = 1 << 20;
  std::error_code failure;
  const fs::path folder = collect::native::nearest_existing(wanted);
  return fs::is_directory(folder, failure) && access(folder.c_str(), W_OK) == 0 &&
         fs::space(folder, failure).available >= room_for_one;
}

bool is_own_folder(const fs::path& folder) {
  struct stat found {};
  return lstat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid();
}

std::optional<fs::file_time_type> time_of_newest_dump(const fs::path& folder) {
  std::error_code absent;
  const auto files = fs::is_directory(folder, absent) ? dump::list(folder) : std::vector<fs::path>();
  return files.empty() ? std::nullopt : std::optional(fs::last_write_time(files.front(), absent));
}

std::string advice_without_dump() {
  for (const RecordMapping& record : RecordMapping::all_named()) {
    if (!record.is_left_over() || !is_untold(record)) continue;
    return fmt::format(
        "name a dump or its folder, or see what process {0} was doing elsewhere when it ended: cuhang dump {0}",
        record.live().header.pid);
  }
  return "name a dump or its folder";
}

}  // namespace

void dump_leftovers_of(const fs::path& folder) {
  const record::Nanoseconds deadline = record::now() + patience_with_collector;
  for (RecordMapping& record : RecordMapping::all_named()) {
    if (!record.is_left_over() || resolved(collect::text_in(record.live().settings.directory)) != resolved(folder))
      continue;
    // A collector outlives its process by the time that a dump takes.
    record::wait_until([&] { return !record.has_collector(); }, deadline - record::now(), 10 * record::millisecond);
    try {
      if (is_untold(record)) dump_leftover(std::move(record), folder);
    } catch (const Error& error) {
      say(LogLevel::warn, error.what());
    }
  }
}

fs::path default_folder() {
  const fs::path folder = fs::path(collect::text_in(own_settings().directory)).lexically_normal();
  dump_leftovers_of(folder);
  fs::path best = folder;
  auto best_time = time_of_newest_dump(folder);
  // A later folder is used only when those before it fail.
  bool is_settled = best_time && takes_dumps(folder);
  for (const fs::path& fallback : Shelf::fallback_directories(own_variable("TMPDIR"))) {
    if (is_settled) break;
    if (const auto time = is_own_folder(fallback) ? time_of_newest_dump(fallback) : std::nullopt; time > best_time)
      std::tie(best, best_time) = std::tie(fallback, time);
    is_settled = takes_dumps(fallback) && (is_own_folder(fallback) || access(fallback.c_str(), F_OK) != 0);
  }
  if (std::error_code absent; fs::is_directory(best, absent)) return best;
  throw Error(
      fmt::format("there is no dump to show, since {} does not exist; {}", folder.string(), advice_without_dump()));
}

}  // namespace cuhang::cli
