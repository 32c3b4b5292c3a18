#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "cli/output.hpp"
#include "cli/shelf.hpp"
#include "collect/native/files.hpp"
#include "collect/native/process.hpp"
#include "collect/record_mapping.hpp"
#include "collect/stacks.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"

namespace cuhang::cli {
namespace {

using collect::RecordMapping;

// Asks the shim to bring the record up to date and to let this process trace it, for as long as this lasts.
class Visit {
 public:
  Visit(record::Header& header, bool can_answer) : requests_(header.requests) {
    record::store(requests_.visitor, getpid());
    requests_.doorbell.ring();
    const auto admitted = [&] { return record::load(header.pulse.admitted) == getpid(); };
    if (can_answer) record::wait_until(admitted, record::second, 200 * record::microsecond);
  }
  ~Visit() {
    record::store(requests_.visitor, 0);
    requests_.doorbell.ring();
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  record::Requests& requests_;
};

dump::Dump take(collect::Reading reading, pid_t live_pid) {
  reading.dump.trigger = dump::Trigger::request;
  collect::add_surroundings(reading.dump, live_pid);
  return collect::with_stacks(std::move(reading), live_pid);
}

dump::Dump take_unrecorded(pid_t pid, const std::string& why) {
  if (!collect::native::Descriptor(open(collect::native::proc_path(pid, "maps").c_str(), O_RDONLY | O_CLOEXEC))) {
    fail_with_errno(fmt::format("cannot look into process {}; be its user, or root", pid));
  }
  collect::Reading reading{collect::blank_dump(), {}};
  reading.dump.process.pid = pid;
  reading.dump.gaps.push_back("There is no record of its CUDA calls: " + why + ".");
  return take(std::move(reading), pid);
}

struct Taken {
  dump::Dump dump;
  std::optional<RecordMapping> record;
};

Taken take_live(pid_t pid, bool running) {
  std::optional<RecordMapping> record;
  try {
    record = RecordMapping::of_live(pid);
  } catch (const Error& error) {
    return {take_unrecorded(pid, error.what()), {}};
  }
  if (!record) return {take_unrecorded(pid, "it was started without libcuhang.so, or has made no such call yet"), {}};
  const Visit visit(record->live().header, running);
  const auto copy = record->copy();
  return {take(collect::read_record(*copy, record::now()), pid), std::move(record)};
}

Taken take_dead(pid_t pid) {
  std::optional<RecordMapping> record = RecordMapping::left_by(pid);
  if (!record) throw Error(fmt::format("there is no process {}, and no record that one has left", pid));
  const auto copy = record->copy();
  return {take(collect::read_record(*copy, copy->header.pulse.beat_at), 0), std::move(record)};
}

}  // namespace

int dump_process(pid_t pid, const std::string& output, Display display) {
  std::signal(SIGPIPE, SIG_IGN);
  const dump::ProcessState state = collect::native::process_state(pid);
  const bool ended = state == dump::ProcessState::ended;
  const auto [dump, record] = ended ? take_dead(pid) : take_live(pid, state == dump::ProcessState::running);
  const dump::Verdict verdict = diagnose::diagnose(dump);
  std::filesystem::path path = output;
  try {
    if (output.empty()) {
      // Another user's record does not get to say where this user writes.
      const bool own_choice = !record || !record->is_own() || !own_variable("CUHANG_DIR").empty();
      Shelf shelf(collect::text_in(own_choice ? own_settings().directory : record->live().settings.directory),
                  own_variable("TMPDIR"));
      std::string time = dump.taken.substr(dump.taken.find('T'));
      std::erase(time, ':');
      path = shelf.put(dump, verdict, "asked" + time);
    } else {
      dump::save(path, dump, verdict);
    }
  } catch (const Error&) {
    print(dump, "", 0, display);
    throw;
  }
  if (ended) record->remove();
  print(dump, path, ended ? 0 : pid, display);
  return 0;
}

}  // namespace cuhang::cli
