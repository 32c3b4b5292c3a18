#include "cli/stall_keeper.hpp"

#include <fmt/format.h>

#include <utility>

#include "cli/log.hpp"
#include "cli/output.hpp"
#include "collect/history.hpp"
#include "collect/native/usage.hpp"
#include "collect/stacks.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/stalls.hpp"
#include "dump/error.hpp"
#include "dump/quantities.hpp"

namespace cuhang::cli {
namespace {

constexpr std::uint32_t dumps_kept = 8;
constexpr double longest_interval = 3600;

// A checkpoint is written in bursts, so a glance is not enough to say that a late rank is doing nothing.
constexpr double watching_time = 1;

std::string label(std::uint32_t number) { return fmt::format("stall{}", number); }

}  // namespace

StallKeeper::StallKeeper(record::Record& record, pid_t pid, std::optional<JobStall> job)
    : pid_(pid), teller_(record, pid), job_(std::move(job)), shelf_(record, pid), inside_(record, pid) {}

StallKeeper::Outcome StallKeeper::observe(collect::Reading reading) {
  const auto stalls =
      diagnose::assess(reading.dump, reading.dump.settings.timeout, reading.dump.process.resumed_at).stalls;
  if (stalls.empty()) return Outcome::go_on;
  has_stalled_ = true;
  const dump::Verdict glance = diagnose::diagnose(reading.dump);
  stuck_for_ = reading.dump.taken_at - std::ranges::min(stalls, {}, &diagnose::Stall::since).since;
  const std::optional<double> kill_after = reading.dump.settings.kill_after;
  const bool fatal = kill_after && stuck_for_ >= *kill_after;
  // As a stall ends, its waiters return a moment before the markers are asked again.
  const bool is_ending = std::exchange(had_waiters_, !glance.waiters.empty()) && glance.waiters.empty();
  if (is_ending && !fatal) return Outcome::go_on;
  if (job_ && job_->has_left_this_process_behind() && !fatal) return Outcome::start_over;
  // Before the dump that the others wait for.
  if (job_) job_->mark_core(inside_.expects_core(dump_ ? *dump_ : reading.dump, stuck_for_));
  const bool changed = teller_.can_report_more() && subject_of(glance) != subject_;
  if (std::exchange(is_fatal_, fatal) != fatal || changed || reading.dump.taken_at >= refresh_at_ ||
      teller_.owes_a_word(stuck_for_)) {
    subject_ = subject_of(glance);
    refresh(std::move(reading), fatal ? 0 : pid_);
  }
  hear_of_job(false);
  // The launcher ends the other ranks when one ends, and their dumps would be lost.
  if (job_ && job_->is_gathering()) return Outcome::go_on;
  teller_.tell(stuck_for_, fatal);
  const bool has_core = look_inside(fatal);
  teller_.alert();
  if (!fatal && !has_core) return Outcome::go_on;
  if (job_) job_->await_other_cores();
  if (!fatal) return Outcome::end_process;
  say(LogLevel::error, fmt::format("ending {} with status 124: CUHANG_KILL_AFTER is {}",
                                   render::process_title(dump_->process), dump::duration_text(*kill_after)));
  return Outcome::end_process;
}

bool StallKeeper::follow(const collect::Reading& reading) {
  const double time = reading.dump.taken_at;
  if (!first_usage_ && (first_usage_ = collect::native::usage_of(pid_))) {
    first_usage_->at = time;
    refresh_at_ = time + watching_time;
  }
  hear_of_job(false);
  if (job_->status() == StallFolder::Status::recovered) recover(time);
  if (job_->status() != StallFolder::Status::open) return false;
  if (time >= refresh_at_) refresh(reading, 0);
  return true;
}

void StallKeeper::refresh(collect::Reading reading, pid_t pid_to_attach_to) {
  interval_ = std::min(std::max(2 * interval_, reading.dump.settings.timeout), longest_interval);
  // A late rank that stops working turns a slow job into a stuck one, and nothing else would show that.
  if (!has_stalled_ && teller_.is_slow()) interval_ = std::min(interval_, reading.dump.settings.timeout);
  refresh_at_ = reading.dump.taken_at + interval_;
  if (!has_stalled_) reading.dump.trigger = dump::Trigger::peer;
  if (job_) job_->summon_neighbours();
  collect::add_surroundings(reading.dump, pid_);
  const bool first = !dump_;
  dump::Dump fresh = collect::with_stacks(std::move(reading), pid_, [&](dump::Dump partial) {
    if (first) save(partial, false);
  });
  // A process that ended halfway through leaves less than the dump already holds.
  const auto has_stack = [](const dump::Thread& thread) { return thread.stack.has_value(); };
  if (!first && std::ranges::none_of(fresh.threads, has_stack) && std::ranges::any_of(dump_->threads, has_stack))
    return;
  if (first && first_usage_) fresh.process.usage.insert(fresh.process.usage.begin(), *first_usage_);
  if (!first) collect::carry_history(*dump_, fresh);
  if (!first) inside_.carry(*dump_, fresh);
  save(dump_.emplace(std::move(fresh)));
  if (job_) return job_->stand_in_for_neighbours();
  const bool was_stuck = teller_.was_stuck();
  teller_.hear(own_story(pid_to_attach_to));
  if (!was_stuck && teller_.was_stuck() && teller_.number() > dumps_kept)
    shelf_.discard(*dump_, label(teller_.number() - dumps_kept));
}

void StallKeeper::save(dump::Dump& dump, bool is_whole) {
  try {
    if (job_) return void(path_ = job_->save(dump, is_whole));
  } catch (const Error& error) {
    say(LogLevel::info, error.what());
  }
  try {
    path_ = shelf_.put(dump, diagnose::diagnose(dump), label(teller_.number()));
  } catch (const Error& error) {
    if (!std::exchange(save_failed_, true)) say(LogLevel::error, error.what());
  }
}

Story StallKeeper::own_story(pid_t pid_to_attach_to) const {
  const dump::Verdict verdict = diagnose::diagnose(*dump_);
  const bool is_slow = verdict.state == dump::State::slow;
  const auto footer =
      footer_for(*dump_, verdict, path_, pid_to_attach_to, collect::variable_of(pid_, "PATH"), render::Detail::brief);
  const std::string text =
      is_slow && !is_fatal_
          ? "cuhang: " + render::printable(render::calm_line(*dump_, verdict, footer.dump_path)) + "\n"
          : render::report(*dump_, verdict, render::Detail::brief, footer);
  return {is_slow, subject_of(verdict), text, path_};
}

void StallKeeper::hear_of_job(bool now) {
  if (!job_) return;
  if (auto story = job_->news([&] { return own_story(pid_); }, now)) teller_.hear(std::move(*story));
  if (!has_stalled_) teller_.tell(0, true);
}

bool StallKeeper::look_inside(bool fatal) {
  if (!teller_.has_reported() || !inside_.look(*dump_, path_, fatal)) return false;
  save(*dump_);
  if (!job_) teller_.count_as_told(subject_of(diagnose::diagnose(*dump_)));
  return inside_.tell(*dump_, path_, fatal);
}

void StallKeeper::recover(double time) {
  if (!dump_) return teller_.recover("", 0);
  const double lasted = has_stalled_ ? diagnose::diagnose(*dump_).stuck_for + time - dump_->taken_at : interval_;
  dump_->recovered_at = time;
  // Only its speaker knows whether a job's stall is worth keeping.
  if (job_ || teller_.was_stuck()) {
    save(*dump_);
  } else {
    shelf_.discard(*dump_, label(teller_.number()));
    std::error_code not_empty;
    std::filesystem::remove(path_.parent_path(), not_empty);
  }
  if (job_) job_->recover(teller_.was_stuck());
  teller_.recover(job_ ? "job " + job_->id() : render::process_title(dump_->process), lasted);
}

void StallKeeper::part() {
  if (!job_ || !dump_) return;
  hear_of_job(true);
  teller_.tell(stuck_for_, false);
  job_->end();
  teller_.alert();
}

}  // namespace cuhang::cli
