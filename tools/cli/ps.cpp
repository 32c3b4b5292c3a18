// It only reads records: no process is paused, woken or traced.
#include "cli/ps.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/taking.hpp"
#include "cli/terminal.hpp"
#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/status.hpp"
#include "dump/error.hpp"
#include "dump/json.hpp"
#include "record/settings.hpp"
#include "render/listing.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;
namespace native = collect::native;
using collect::RecordMapping;
using dump::Status;

constexpr double timeout_if_none = 60;

// From names such as PREFIX123 and PREFIX123-rest.
std::set<pid_t> pids_in(const fs::path& folder, std::string_view prefix) {
  std::set<pid_t> pids;
  for (const fs::path& path : native::entries_of(folder)) {
    const std::string name = path.filename();
    if (!name.starts_with(prefix)) continue;
    const std::string rest = name.substr(prefix.size());
    if (const auto pid = native::parse_number(rest.substr(0, rest.find('-')), 10))
      pids.insert(static_cast<pid_t>(*pid));
  }
  return pids;
}

Status glance_at(const RecordMapping& record, pid_t pid, bool lives, const Listing& listing) {
  dump::Dump dump = (lives ? read_live(record) : read_leftover(record)).dump;
  collect::name_process(dump, lives ? pid : 0);
  dump.process.pid = pid;
  if (const auto timeout = record::parse_duration(listing.timeout))
    dump.settings.timeout = collect::to_seconds(*timeout);
  if (dump.settings.timeout <= 0) dump.settings.timeout = timeout_if_none;
  return diagnose::status_of(dump, record::load(record.live().header.requests.is_slow) != 0);
}

// A collector maps its program's record too.
std::optional<Status> status_of_living(pid_t pid, const Listing& listing) {
  const auto record = RecordMapping::of_live(pid);
  const auto task = record ? native::read_task_status(pid) : std::nullopt;
  if (!record || !task || task->own_id != record->live().header.pid) return std::nullopt;
  return glance_at(*record, pid, true, listing);
}

std::optional<Status> status_of_dead(pid_t pid, const Listing& listing) {
  const auto record = RecordMapping::left_by(pid);
  // A rank that has exited leaves its record for the others.
  if (!record || record->live().header.pulse.stage == record::Stage::gone) return std::nullopt;
  return glance_at(*record, pid, false, listing);
}

std::vector<Status> find_processes(const Listing& listing) {
  std::set<pid_t> pids(listing.pids.begin(), listing.pids.end());
  if (pids.empty()) pids = pids_in("/proc", ""), pids.merge(pids_in(record::directory, record::name_prefix));
  std::vector<Status> processes;
  for (const pid_t pid : pids) {
    try {
      std::optional<Status> status = status_of_living(pid, listing);
      if (!status) status = status_of_dead(pid, listing);
      if (status) processes.push_back(std::move(*status));
      if (!status && !listing.pids.empty())
        throw Error("it is not watched, has made no CUDA call yet, or is another user's");
    } catch (const Error& error) {
      const std::string message = fmt::format("process {}: {}", pid, error.what());
      if (!listing.pids.empty()) throw Error(message);
      say(LogLevel::warn, message);
    }
  }
  return processes;
}

// A record that an earlier run of a container left behind must not fail the next one's probe.
bool fails_check(const Status& process, const Listing& listing) {
  return process.condition == dump::Condition::stuck || process.condition == dump::Condition::faulted ||
         (process.condition == dump::Condition::ended && !listing.pids.empty());
}

std::string text_of(const std::vector<Status>& processes, const Listing& listing) {
  if (listing.json) return dump::to_json(processes);
  return listing.prometheus ? render::metrics(processes) : styled_for(STDOUT_FILENO, render::process_table(processes));
}

}  // namespace

int list_processes(const Listing& listing) {
  const bool redraws = listing.watch && !listing.json && can_redraw(STDOUT_FILENO);
  while (true) {
    const std::vector<Status> processes = find_processes(listing);
    const bool is_read = print((redraws ? "\x1b[H\x1b[J" : "") + text_of(processes, listing));
    const auto fails = [&](const Status& process) { return fails_check(process, listing); };
    if (listing.check && std::ranges::any_of(processes, fails)) return 1;
    if (!listing.watch || !is_read) return 0;
    sleep(1);
  }
}

}  // namespace cuhang::cli
