#include "cli/occasions.hpp"

#include <fmt/format.h>

#include "cli/alerts.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/shelf.hpp"
#include "cli/taking.hpp"
#include "collect/crash.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/wording.hpp"
#include "dump/error.hpp"
#include "dump/quantities.hpp"
#include "record/pace.hpp"

namespace cuhang::cli {
namespace {

constexpr std::uint32_t most_failures_told = 3;
constexpr std::uint32_t most_asked_for_kept = 8;

// Returns whether it was saved.
bool save_and_tell(const record::Record& record, const dump::Dump& dump, const dump::Verdict& verdict,
                   const std::string& label, pid_t pid) {
  std::filesystem::path path;
  try {
    path = Shelf(record, pid).put(dump, verdict, label);
  } catch (const Error& error) {
    say(LogLevel::error, error.what());
  }
  announce_report(dump, verdict, path, collect::variable_of(pid, "PATH"));
  if (verdict.state == dump::State::stuck || verdict.state == dump::State::failed)
    run_on_dump(record.settings, path, pid);
  return !path.empty();
}

}  // namespace

void report_failure(record::Record& record, collect::Reading reading, std::size_t index, pid_t pid) {
  reading.dump.failures.resize(index + 1);
  const dump::Dump dump = complete(std::move(reading), pid, dump::Trigger::failure);
  const dump::Verdict verdict = diagnose::diagnose(dump);
  if (verdict.failure != index) return;
  const std::uint32_t number = record::add(record.header.requests.failures_told, 1);
  if (number <= most_failures_told || verdict.kind == dump::Kind::gpu_fault) {
    save_and_tell(record, dump, verdict, fmt::format("failure{}", number), pid);
  } else {
    say(LogLevel::error, verdict.summary);
  }
}

void report_crash(record::Record& record, collect::Reading reading, pid_t pid) {
  collect::add_crash(reading, record.crash, pid);
  const dump::Dump dump = complete(std::move(reading), pid, dump::Trigger::failure);
  save_and_tell(record, dump, diagnose::diagnose(dump), "crash", pid);
  record::store(record.crash.reported, 1);
}

void report_interruption(record::Record& record, collect::Reading reading, pid_t pid) {
  record::Requests& requests = record.header.requests;
  reading.dump.trigger = dump::Trigger::interrupt;
  if (record.settings.under_run && (pid == 0 || record::load(requests.interrupt_reported) != 0)) return;
  if (diagnose::diagnose(reading.dump).state != dump::State::stuck ||
      std::atomic_ref(requests.reported).exchange(1) != 0)
    return;
  const dump::Dump dump = complete(std::move(reading), pid, dump::Trigger::interrupt);
  save_and_tell(record, dump, diagnose::diagnose(dump), "interrupted", pid);
}

bool report_request(record::Record& record, collect::Reading reading, pid_t pid) {
  const auto label = [](std::uint32_t number) { return fmt::format("asked{}", number); };
  const std::uint32_t number = record::add(record.guidance.dumps_taken, 1);
  dump::Dump dump = complete(std::move(reading), pid, dump::Trigger::request);
  for (dump::Thread& thread : dump.threads) {
    if (thread.id == record.guidance.asking_thread) thread.motion = dump::Motion::moving;  // It waits only for this.
  }
  if (number > most_asked_for_kept) Shelf(record, pid).discard(dump, label(number - most_asked_for_kept));
  return save_and_tell(record, dump, diagnose::diagnose(dump), label(number), pid);
}

void report_abandoned_work(collect::Reading reading, pid_t pid) {
  dump::Dump& dump = reading.dump;
  collect::add_surroundings(dump, pid);
  for (const diagnose::Root& root : diagnose::Waits(dump).all_roots()) {
    if (root.candidates.empty() || root.in_doubt || diagnose::is_ignored(dump.settings, root.candidates.front().name))
      continue;
    const double age = root.stream->checked_at - std::max(root.stream->advanced_at, root.candidates.front().queued_at);
    if (age < collect::to_seconds(record::long_unfinished)) continue;
    return say(
        LogLevel::warn,
        fmt::format(
            "{} is exiting while {} has not finished after {}; its results are lost. Call cudaDeviceSynchronize first",
            render::process_title(dump.process), diagnose::names_of(dump, root.candidates), dump::duration_text(age)));
  }
}

}  // namespace cuhang::cli
