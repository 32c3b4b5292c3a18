#include "cli/stall_keeper.hpp"

#include <fmt/format.h>

#include <utility>

#include "cli/log.hpp"
#include "cli/output.hpp"
#include "collect/history.hpp"
#include "collect/stacks.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/stalls.hpp"
#include "dump/error.hpp"
#include "dump/names.hpp"
#include "dump/words.hpp"

namespace cuhang::cli {
namespace {

constexpr std::uint32_t dumps_kept = 8;
constexpr std::uint32_t stalls_always_told = 3;
constexpr unsigned most_reports = 4;
constexpr double longest_interval = 3600;

std::string label(std::uint32_t number) { return fmt::format("stall{}", number); }

std::string subject_of(const dump::Verdict& verdict) {
  return fmt::format("{} {}", dump::word_for(verdict.kind), verdict.culprit);
}

void keep_longest(record::Nanoseconds& longest, double lasted) {
  record::store(longest, std::max(record::load(longest), static_cast<record::Nanoseconds>(lasted * 1e9)));
}

}  // namespace

StallKeeper::StallKeeper(record::Record& record, pid_t pid)
    : requests_(record.header.requests),
      pid_(pid),
      number_(record::add(requests_.stalls, 1)),
      shelf_(collect::text_in(record.settings.directory), collect::variable_of(pid, "TMPDIR")),
      inside_(record, pid) {}

StallKeeper::Outcome StallKeeper::observe(collect::Reading reading) {
  const auto stalls =
      diagnose::assess(reading.dump, reading.dump.settings.timeout, reading.dump.process.resumed_at).stalls;
  if (stalls.empty()) return Outcome::go_on;
  const dump::Verdict glance = diagnose::diagnose(reading.dump);
  const double stuck_for = reading.dump.taken_at - std::ranges::min(stalls, {}, &diagnose::Stall::since).since;
  const std::optional<double> kill_after = reading.dump.settings.kill_after;
  const bool fatal = kill_after && stuck_for >= *kill_after;
  const bool telling = fatal || is_worth_telling(stuck_for);
  // As a stall ends, its waiters return a moment before the markers are asked again.
  const bool is_ending = std::exchange(had_waiters_, !glance.waiters.empty()) && glance.waiters.empty();
  if (is_ending && !fatal) return Outcome::go_on;
  const bool changed = reports_ < most_reports && subject_of(glance) != subject_;
  const bool untold = telling && reports_ == 0 && !told_calmly_;
  if (!fatal && !changed && reading.dump.taken_at < refresh_at_ && !untold) return Outcome::go_on;
  subject_ = subject_of(glance);
  refresh(std::move(reading));
  if (is_slow_ && !fatal) {
    if (is_worth_telling(stuck_for)) tell_calmly();
    return Outcome::go_on;
  }
  if (fatal || is_worth_telling(stuck_for)) tell(fatal ? 0 : pid_);
  const bool has_core = look_inside(fatal);
  if (!fatal) return has_core ? Outcome::end_process : Outcome::go_on;
  say(LogLevel::error, fmt::format("ending {} with status 124: CUHANG_KILL_AFTER is {}",
                                   render::process_title(dump_->process), dump::duration_text(*kill_after)));
  return Outcome::end_process;
}

void StallKeeper::refresh(collect::Reading reading) {
  interval_ = std::min(std::max(2 * interval_, reading.dump.settings.timeout), longest_interval);
  refresh_at_ = reading.dump.taken_at + interval_;
  collect::add_surroundings(reading.dump, pid_);
  const bool first = !dump_;
  dump::Dump fresh = collect::with_stacks(std::move(reading), pid_, [&](const dump::Dump& partial) {
    if (first) save(partial);
  });
  // A process that ended halfway through leaves less than the dump already holds.
  const auto has_stack = [](const dump::Thread& thread) { return thread.stack.has_value(); };
  if (!first && std::ranges::none_of(fresh.threads, has_stack) && std::ranges::any_of(dump_->threads, has_stack))
    return;
  if (!first) collect::carry_history(*dump_, fresh);
  if (!first) inside_.carry(*dump_, fresh);
  save(dump_.emplace(std::move(fresh)));
  is_slow_ = diagnose::diagnose(*dump_).state == dump::State::slow;
  if (!is_slow_ && !std::exchange(was_stuck_, true) && number_ > dumps_kept)
    shelf_.discard(*dump_, label(number_ - dumps_kept));
}

void StallKeeper::save(const dump::Dump& dump) {
  try {
    path_ = shelf_.put(dump, diagnose::diagnose(dump), label(number_));
  } catch (const Error& error) {
    if (!std::exchange(save_failed_, true)) say(LogLevel::error, error.what());
  }
}

// A job that stalls at every checkpoint would otherwise bury the real hang under its reports.
bool StallKeeper::is_worth_telling(double stuck_for) const {
  const std::uint32_t number = is_slow_ ? record::load(requests_.slow_stalls) + 1 : number_;
  const record::Nanoseconds longest = record::load(is_slow_ ? requests_.longest_slow : requests_.longest_recovered);
  return number <= stalls_always_told || stuck_for > 1.5 * collect::to_seconds(longest);
}

void StallKeeper::tell(pid_t pid_to_attach_to) {
  const dump::Verdict verdict = diagnose::diagnose(*dump_);
  if (reports_ == most_reports || subject_of(verdict) == told_) return;
  ++reports_;
  record::store(requests_.reported, 1);
  told_ = subject_of(verdict);
  const auto footer =
      footer_for(*dump_, verdict, path_, pid_to_attach_to, collect::variable_of(pid_, "PATH"), render::Detail::brief);
  announce(LogLevel::error, render::report(*dump_, verdict, render::Detail::brief, footer));
}

bool StallKeeper::look_inside(bool fatal) {
  if (reports_ == 0 || !inside_.look(*dump_, path_, fatal)) return false;
  save(*dump_);
  told_ = subject_of(diagnose::diagnose(*dump_));
  return inside_.tell(*dump_, path_, fatal);
}

void StallKeeper::tell_calmly() {
  if (std::exchange(told_calmly_, true)) return;
  const dump::Verdict verdict = diagnose::diagnose(*dump_);
  const auto footer = footer_for(*dump_, verdict, path_, 0, "", render::Detail::full);
  say(LogLevel::warn, render::calm_line(*dump_, verdict, footer.dump_path));
}

// It gives its number back, so that slow stretches use up neither the dumps nor the reports of real stalls.
void StallKeeper::forget_slowness(double lasted) {
  shelf_.discard(*dump_, label(number_));
  std::error_code not_empty;
  std::filesystem::remove(path_.parent_path(), not_empty);
  record::store(requests_.stalls, number_ - 1);
  record::add(requests_.slow_stalls, 1);
  keep_longest(requests_.longest_slow, lasted);
  say(told_calmly_ ? LogLevel::warn : LogLevel::info,
      fmt::format("{} has got past that after {}", render::process_title(dump_->process), dump::duration_text(lasted)));
}

void StallKeeper::recover(double time) {
  if (!dump_) return;
  if (!was_stuck_) return forget_slowness(diagnose::diagnose(*dump_).stuck_for + time - dump_->taken_at);
  dump_->recovered_at = time;
  save(*dump_);
  const double lasted = diagnose::diagnose(*dump_).stuck_for;
  keep_longest(requests_.longest_recovered, lasted);
  const char* outlook =
      number_ == stalls_always_told ? "; from now on only a longer stall is reported here, though each is dumped" : "";
  say(reports_ != 0 || told_calmly_ ? LogLevel::error : LogLevel::info,
      fmt::format("{} has recovered after {}{}", render::process_title(dump_->process), dump::duration_text(lasted),
                  outlook));
}

}  // namespace cuhang::cli
