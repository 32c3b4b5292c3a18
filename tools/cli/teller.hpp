// Decides what the user hears of a stall, and when.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "dump/verdict.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {

// What is known of a stall at one time.
struct Story {
  bool is_slow = false;
  std::string subject;  // The kind and the culprit.
  std::string text;     // A report, or one line if it is only slow.
  std::filesystem::path path;
  bool is_of_job = false;
  bool is_hearsay = false;  // Another process of the job tells it.
};

std::string subject_of(const dump::Verdict& verdict);

class Teller {
 public:
  Teller(record::Record& record, pid_t pid);

  // Among the process's stalls that were not merely slow.
  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] bool was_stuck() const { return was_stuck_; }
  [[nodiscard]] bool is_slow() const { return story_ && story_->is_slow; }
  [[nodiscard]] bool has_reported() const { return reports_ != 0; }
  [[nodiscard]] bool can_report_more() const;

  // Whether a stall that has been kept quiet has now lasted long enough.
  [[nodiscard]] bool owes_a_word(double stuck_for) const;

  void hear(Story story);
  void tell(double stuck_for, bool fatal);
  void count_as_told(std::string subject) { told_ = std::move(subject); }

  // Runs CUHANG_ON_DUMP, once.
  void alert();

  // `title` names what has recovered.
  void recover(const std::string& title, double lasted);

 private:
  [[nodiscard]] bool is_worth_telling(double stuck_for) const;

  const record::Settings& settings_;
  record::Requests& requests_;
  pid_t pid_;
  std::uint32_t number_;
  std::optional<Story> story_;
  std::string told_;  // What the last report blamed.
  unsigned reports_ = 0;
  bool was_stuck_ = false;  // In any story.
  bool told_calmly_ = false;
  bool alerted_ = false;
};

}  // namespace cuhang::cli
