#include "cli/job_stall.hpp"

#include <fmt/format.h>

#include "cli/gathering.hpp"
#include "cli/log.hpp"
#include "cli/shelf.hpp"
#include "cli/taking.hpp"
#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/process.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "record/pace.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;
using collect::Placement;
using collect::RecordMapping;

// Between two looks at a folder that other hosts share. With the minute for which NFS may deny that it is there, a
// quiet rank still follows within 90 s.
constexpr double longest_pause = 25;
constexpr double local_patience = 10;
constexpr double grace = 3;
// Less than the time for which the shim holds a process whose own core has been written.
constexpr record::Nanoseconds patience_with_cores = 120 * record::second;
constexpr std::string_view whole_suffix = ".json";
constexpr std::string_view early_suffix = "-early.json";

double seconds_now() { return collect::to_seconds(record::now()); }

double pause_after(double seconds) { return std::clamp(seconds / 4, 0.25, longest_pause); }

// The neighbour with the lowest pid, if that is not this process.
const record::Record& first_among(const record::Record& own, const Neighbours& neighbours) {
  const record::Record* first = &own;
  for (const RecordMapping& neighbour : neighbours.live) {
    const record::Record& other = neighbour.live();
    if (other.launcher.pid_namespace == own.launcher.pid_namespace && other.header.pid < first->header.pid)
      first = &other;
  }
  return *first;
}

// The processes of a host use one CUHANG_DIR even if each was given its own, or else they could not meet.
std::array<fs::path, 2> folders_for(const record::Record& own, const Placement& placement,
                                    const Neighbours& neighbours) {
  const std::string name = Shelf::folder_of(placement.job);
  return {fs::path(collect::text_in(first_among(own, neighbours).settings.directory)) / name,
          Shelf::fallback_directory(collect::variable_of(own.header.pid, "TMPDIR")) / name};
}

void summon(const Neighbours& neighbours) {
  for (const RecordMapping& neighbour : neighbours.live) {
    record::Requests& requests = neighbour.live().header.requests;
    record::add(requests.summons, 1);
    requests.doorbell.ring();
  }
}

bool heed_summons(record::Requests& requests) {
  const std::uint32_t summons = record::load(requests.summons);
  return std::atomic_ref(requests.summons_heeded).exchange(summons) != summons;
}

}  // namespace

JobStall::JobStall(record::Record& record, Placement placement, StallFolder folder)
    : record_(&record),
      placement_(std::move(placement)),
      folder_(std::move(folder)),
      joined_at_(seconds_now()),
      open_at_(joined_at_) {
  placement_.job.stall = folder_.number();
  record::store(record.header.requests.job_stall_left, folder_.token());
}

std::optional<JobStall> JobStall::begin(record::Record& record) {
  const auto placement = find_job(record);
  if (!placement) return std::nullopt;
  std::string trouble;
  for (const fs::path& job : folders_for(record, *placement, find_neighbours(record, *placement))) {
    try {
      JobStall stall(record, *placement, StallFolder::join_or_open(job, collect::native::age_of(record.header.pid)));
      if (!trouble.empty() && stall.folder_.is_speaker())
        say(LogLevel::warn, fmt::format("{}; dumps go to {} instead", trouble, job.parent_path().string()));
      return stall;
    } catch (const Error& error) {
      trouble = error.what();
    }
  }
  return std::nullopt;
}

std::optional<JobStall> JobStall::answer(record::Record& record, double quiet) {
  record::Requests& requests = record.header.requests;
  const bool is_due = record::may_be_a_rank(record) && record::now() >= record::load(requests.next_job_look_at) &&
                      quiet >= collect::to_seconds(record::quiet_time(record.settings.timeout));
  const bool is_summoned = heed_summons(requests);
  if (!is_summoned && !is_due) return std::nullopt;
  const auto placement = find_job(record);
  const bool spans_hosts = placement && !placement->on_one_host;
  const auto pause = static_cast<record::Nanoseconds>(std::max(pause_after(quiet), 1.0) * 1e9);
  record::store(requests.next_job_look_at,
                spans_hosts || !collect::placement_of(record) ? record::now() + pause : INT64_MAX);
  if (!placement || (!is_summoned && !spans_hosts)) return std::nullopt;
  for (const fs::path& job : folders_for(record, *placement, find_neighbours(record, *placement))) {
    const auto folder = StallFolder::join(job, collect::native::age_of(record.header.pid));
    if (folder && folder->token() != requests.job_stall_left) return JobStall(record, *placement, *folder);
  }
  return std::nullopt;
}

fs::path JobStall::file_of(const dump::Dump& dump, std::string_view suffix) const {
  return folder_.path() / (Shelf::name_in_job(dump) + std::string(suffix));
}

fs::path JobStall::save_as(dump::Dump& dump, std::string_view suffix) {
  // The folder of a stall that was only slow goes at once, and its number may already belong to the next.
  if (!folder_.exists()) return {};
  dump::save(file_of(dump, suffix), dump, diagnose::diagnose(dump));
  if (suffix == whole_suffix) unlink(file_of(dump, early_suffix).c_str());
  return file_of(dump, suffix);
}

fs::path JobStall::save(dump::Dump& dump, bool is_whole) {
  dump.job = placement_.job;
  return save_as(dump, is_whole ? whole_suffix : early_suffix);
}

void JobStall::summon_neighbours() {
  if (placement_.on_one_host && !folder_.is_speaker()) return;
  Neighbours neighbours = find_neighbours(*record_, placement_);
  expected_ = placement_.on_one_host ? 1 + neighbours.count()
                                     : (1 + neighbours.sharing_rank) * placement_.job.size.value_or(INT_MAX);
  summon(neighbours);
  if (folder_.is_speaker() || &first_among(*record_, neighbours) == record_) absent_ = std::move(neighbours);
}

void JobStall::stand_in_for_neighbours() {
  const Neighbours neighbours = std::exchange(absent_, {});
  try {
    const auto save_for = [&](dump::Dump dump, std::optional<int> rank, std::string_view suffix) {
      dump.job.emplace(placement_.job).rank = placement_.head != 0 ? std::nullopt : rank;
      save_as(dump, suffix);
    };
    // Beside any dump that it made while it lived, which may say more.
    for (const RecordMapping& dead : neighbours.dead) {
      record::Record& record = dead.live();
      if (!buried_.emplace(record.launcher.pid_namespace, record.header.pid).second) continue;
      record::store(record.header.requests.reported, 1);
      save_for(complete(read_leftover(dead), 0, dump::Trigger::peer), rank_in(record), "-ended.json");
    }
    for (const Neighbours::Mute& mute : neighbours.mute)
      save_for(take_live(mute.pid, dump::Trigger::peer).dump, mute.rank, whole_suffix);
  } catch (const Error& error) {
    say(LogLevel::info, error.what());
  }
}

// A rank that dies in its checkpoint leaves a dump in which it is hard at work.
void JobStall::look_for_deaths() {
  if (placement_.on_one_host && !folder_.is_speaker()) return;
  absent_.dead = find_neighbours(*record_, placement_).dead;
  stand_in_for_neighbours();
}

std::size_t JobStall::whole_dumps() const {
  return std::ranges::count_if(collect::native::entries_of(folder_.path()), [](const fs::path& path) {
    return path.extension() == ".json" && !path.string().ends_with(early_suffix);
  });
}

double JobStall::patience() const { return local_patience + (placement_.on_one_host ? 0 : longest_pause); }

bool JobStall::is_gathering() const {
  return note_.empty() && status_ == StallFolder::Status::open &&
         seconds_now() < joined_at_ + patience() + local_patience;
}

bool JobStall::has_left_this_process_behind() const {
  return (status_ == StallFolder::Status::recovered ||
          (status_ != StallFolder::Status::open && (note_.empty() || is_slow()))) &&
         seconds_now() > open_at_ + grace;
}

std::optional<Story> JobStall::news(const std::function<Story()>& own, bool now) {
  const double began = seconds_now();
  if (!heed_summons(record_->header.requests) && began < check_at_ && !now) return std::nullopt;
  if (is_slow()) look_for_deaths();
  std::optional<Story> story = folder_.is_speaker() ? gather(own, now) : listen();
  const double pause =
      placement_.on_one_host ? std::min(pause_after(began - joined_at_), 1.0) : pause_after(began - joined_at_);
  check_at_ = seconds_now() + std::max(pause, std::min(10 * (seconds_now() - began), 2 * longest_pause));
  return story;
}

// The note's first line has the state and a hash of the subject, and the text follows.
std::optional<Story> JobStall::gather(const std::function<Story()>& own, bool now) {
  folder_.beat();
  std::error_code gone;
  const fs::file_time_type changed = fs::last_write_time(folder_.path(), gone);
  const bool may_wait = note_.empty() && !now && seconds_now() < joined_at_ + patience();
  if ((may_wait && whole_dumps() < expected_) || (!note_.empty() && changed == gathered_)) return std::nullopt;
  gathered_ = changed;
  const auto found = news_of_job(folder_.path(), collect::variable_of(record_->header.pid, "PATH"));
  // The others may recover a moment before this one does.
  if (found && found->verdict.state == dump::State::recovered) return std::nullopt;
  Story story = found ? Story{found->verdict.state == dump::State::slow, subject_of(found->verdict), found->text,
                              folder_.path(), true}
                      : own();
  const std::string heading =
      fmt::format("{} {:x}\n", story.is_slow ? "slow" : "stuck", std::hash<std::string>()(story.subject));
  if (note_.starts_with(heading)) return std::nullopt;
  try {
    folder_.write_note(note_ = heading + story.text);
  } catch (const Error& error) {
    say(LogLevel::info, error.what());
  }
  return story;
}

std::optional<Story> JobStall::listen() {
  if (status_ == StallFolder::Status::open) open_at_ = seconds_now();
  status_ = folder_.status();
  const std::string note = folder_.exists() ? folder_.read_note() : "";
  const std::size_t end = note.find('\n');
  if (end == std::string::npos || std::exchange(note_, note) == note) return std::nullopt;
  return Story{note.starts_with("slow"), note.substr(0, end), note.substr(end + 1), folder_.path(), true, true};
}

void JobStall::await_other_cores() {
  mark_core(false);
  const auto is_over = [&] {
    // Or else the watchdog would take this collector for stuck, and end the process.
    record::store(record_->header.requests.followed_at, record::now());
    if (folder_.is_speaker()) folder_.beat();
    return !folder_.has_pending_core() || collect::native::has_ended(record_->header.pid);
  };
  if (is_over()) return;
  say(LogLevel::info, "waiting for the GPU cores of the job's other processes");
  if (!record::wait_until(is_over, patience_with_cores, 100 * record::millisecond))
    say(LogLevel::warn, "the GPU core of another process of the job is no longer waited for, and may be cut short");
}

void JobStall::recover(bool keep_dumps) {
  mark_core(false);
  if (!folder_.is_speaker()) return;
  keep_dumps ? folder_.recover() : folder_.remove();
  summon(find_neighbours(*record_, placement_));
}

void JobStall::end() {
  mark_core(false);
  if (folder_.is_speaker()) folder_.end();
}

}  // namespace cuhang::cli
