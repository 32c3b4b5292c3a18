#include "cli/taking.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/environment.hpp"
#include "cli/relay.hpp"
#include "cli/shelf.hpp"
#include "cli/subject.hpp"
#include "cli/visit.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/process.hpp"
#include "collect/stacks.hpp"
#include "collect/surroundings.hpp"
#include "dump/error.hpp"

namespace cuhang::cli {
namespace {

using collect::RecordMapping;

dump::Dump take_unrecorded(pid_t pid, const std::string& why, dump::Trigger trigger) {
  if (!collect::native::Descriptor(open(collect::native::proc_path(pid, "maps").c_str(), O_RDONLY | O_CLOEXEC))) {
    fail_with_errno(fmt::format("cannot look into process {}; be its user, or root", pid));
  }
  collect::Reading reading{collect::blank_dump(), {}};
  reading.dump.process.pid = pid;
  reading.dump.gaps.push_back("There is no record of its CUDA calls: " + why + ".");
  if (const std::vector<pid_t> watched = watched_descendants(pid); !watched.empty()) {
    reading.dump.gaps.push_back(fmt::format("What it has started does have a record. Give cuhang dump {}{}.",
                                            watched.size() > 1 ? "one of " : "", fmt::join(watched, ", ")));
  }
  return complete(std::move(reading), pid, trigger);
}

dump::Dump visit_for_dump(const RecordMapping& record, pid_t pid, dump::Trigger trigger) {
  const Visit visit(&record.live(), pid);
  return complete(read_live(record), pid, trigger);
}

}  // namespace

dump::Dump complete(collect::Reading reading, pid_t live_pid, dump::Trigger trigger) {
  reading.dump.trigger = trigger;
  collect::add_surroundings(reading.dump, live_pid);
  return collect::with_stacks(std::move(reading), live_pid);
}

collect::Reading read_live(const RecordMapping& record) { return collect::read_record(*record.copy(), record::now()); }

Taken take_live(pid_t pid, dump::Trigger trigger) {
  std::optional<RecordMapping> record;
  try {
    record = RecordMapping::of_live(pid);
  } catch (const Error& error) {
    return {take_unrecorded(pid, error.what(), trigger), {}};
  }
  if (!record) {
    const bool preloaded = std::ranges::any_of(collect::native::read_mappings(pid), [](const auto& mapping) {
      return mapping.path.find("/libcuhang.so") != std::string::npos;
    });
    const char* why = preloaded ? "it has made no such call yet" : "it was started without libcuhang.so";
    return {take_unrecorded(pid, why, trigger), {}};
  }
  dump::Dump dump = visit_for_dump(*record, pid, trigger);
  const std::size_t missed = dump.process.state == dump::ProcessState::running ? threads_out_of_reach(dump) : 0;
  if (auto relayed = missed != 0 ? ask_collector(record->live()) : std::nullopt;
      relayed && threads_out_of_reach(*relayed) <= missed) {
    dump = std::move(*relayed);
    dump.trigger = trigger;
  }
  return {std::move(dump), std::move(record)};
}

collect::Reading read_leftover(const RecordMapping& record) {
  const auto copy = record.copy();
  collect::Reading reading = collect::read_record(*copy, copy->header.pulse.beat_at);
  reading.owner = record.owner();
  return reading;
}

Taken take_dead(RecordMapping record, dump::Trigger trigger) {
  collect::Reading reading = read_leftover(record);
  if (record.live().header.is_compiler) reading.dump.crash.emplace();  // Every exit of a compiler removes its record.
  return {complete(std::move(reading), 0, trigger), std::move(record)};
}

std::filesystem::path shelve(const Taken& taken, const dump::Verdict& verdict, const std::string& occasion,
                             const record::Settings& own) {
  // Another user's record does not get to say where this user writes.
  const bool own_choice = !taken.record || !taken.record->is_own() || !own_variable("CUHANG_DIR").empty();
  Shelf shelf(collect::text_in(own_choice ? own.directory : taken.record->live().settings.directory),
              own_variable("TMPDIR"));
  std::string time = taken.dump.taken.substr(taken.dump.taken.find('T'));
  std::erase(time, ':');
  return shelf.put(taken.dump, verdict, occasion + time);
}

}  // namespace cuhang::cli
