#include "cli/teller.hpp"

#include <fmt/format.h>

#include <utility>

#include "cli/alerts.hpp"
#include "cli/log.hpp"
#include "collect/reading.hpp"
#include "dump/quantities.hpp"
#include "dump/words.hpp"

namespace cuhang::cli {
namespace {

constexpr std::uint32_t stalls_always_told = 3;
constexpr unsigned most_reports = 4;

void keep_longest(record::Nanoseconds& longest, double lasted) {
  record::store(longest, std::max(record::load(longest), static_cast<record::Nanoseconds>(lasted * 1e9)));
}

}  // namespace

std::string subject_of(const dump::Verdict& verdict) {
  return fmt::format("{} {}", dump::word_for(verdict.kind), verdict.culprit);
}

Teller::Teller(record::Record& record, pid_t pid)
    : settings_(record.settings),
      requests_(record.header.requests),
      pid_(pid),
      number_(record::add(requests_.stalls, 1)) {
  record::store(requests_.is_slow, 0);
}

bool Teller::can_report_more() const { return reports_ < most_reports; }

// A job that stalls at every checkpoint would otherwise bury the real hang under its reports.
bool Teller::is_worth_telling(double stuck_for) const {
  const std::uint32_t number = is_slow() ? record::load(requests_.slow_stalls) + 1 : number_;
  const record::Nanoseconds longest = record::load(is_slow() ? requests_.longest_slow : requests_.longest_recovered);
  return number <= stalls_always_told || stuck_for > 1.5 * collect::to_seconds(longest);
}

bool Teller::owes_a_word(double stuck_for) const {
  return story_ && reports_ == 0 && !told_calmly_ && is_worth_telling(stuck_for);
}

void Teller::hear(Story story) {
  if (was_stuck_ || !story.is_slow) write_termination_log(settings_, story.is_slow ? "" : story.text);
  was_stuck_ = was_stuck_ || !story.is_slow;
  record::store(requests_.is_slow, story.is_slow ? 1 : 0);
  story_ = std::move(story);
}

void Teller::tell(double stuck_for, bool fatal) {
  if (!story_ || !(fatal || is_worth_telling(stuck_for))) return;
  if (story_->is_slow) {
    if ((!std::exchange(told_calmly_, true) || (fatal && !story_->is_of_job)) && !story_->is_hearsay)
      announce(LogLevel::warn, story_->text);
    return;
  }
  if (!can_report_more() || story_->subject == told_) return;
  ++reports_;
  record::store(requests_.reported, 1);
  told_ = story_->subject;
  if (!story_->is_hearsay) announce(LogLevel::error, story_->text);
}

void Teller::alert() {
  if (story_ && !story_->is_slow && !story_->is_hearsay && !std::exchange(alerted_, true))
    run_on_dump(settings_, story_->path, pid_);
}

void Teller::recover(const std::string& title, double lasted) {
  record::store(requests_.is_slow, 0);
  const bool aloud = story_ && !story_->is_hearsay;
  if (!was_stuck_) {
    // It gives its number back, so that slow stretches use up neither the dumps nor the reports of real stalls.
    record::store(requests_.stalls, number_ - 1);
    record::add(requests_.slow_stalls, 1);
    keep_longest(requests_.longest_slow, lasted);
    return say(aloud && told_calmly_ && !story_->is_of_job ? LogLevel::warn : LogLevel::info,
               fmt::format("{} has got past that after {}", title, dump::duration_text(lasted)));
  }
  write_termination_log(settings_, "");
  keep_longest(requests_.longest_recovered, lasted);
  const char* outlook =
      number_ == stalls_always_told ? "; from now on only a longer stall is reported here, though each is dumped" : "";
  say(aloud && (reports_ != 0 || told_calmly_) ? LogLevel::error : LogLevel::info,
      fmt::format("{} has recovered after {}{}", title, dump::duration_text(lasted), outlook));
}

}  // namespace cuhang::cli
