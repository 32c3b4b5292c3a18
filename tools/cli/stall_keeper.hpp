// One stall's dump, from its first sighting to its end. The stall is the process's own, or that of another in its job.
#pragma once

#include "cli/job_stall.hpp"
#include "cli/shelf.hpp"
#include "cli/stall_inside.hpp"
#include "cli/teller.hpp"
#include "collect/reading.hpp"

namespace cuhang::cli {

class StallKeeper {
 public:
  enum class Outcome { go_on, start_over, end_process };

  StallKeeper(record::Record& record, pid_t pid, std::optional<JobStall> job);

  [[nodiscard]] bool has_stalled() const { return has_stalled_; }

  // Saves and reports when the stall is new or has changed, and saves again at growing intervals.
  Outcome observe(collect::Reading reading);

  // The same for a process that has not stalled itself. Returns whether the job's stall goes on.
  bool follow(const collect::Reading& reading);

  // A stall that was only ever slow leaves no file.
  void recover(double time);

  // The process is ending, and the stall has not.
  void part();

 private:
  void refresh(collect::Reading reading, pid_t pid_to_attach_to);
  void save(dump::Dump& dump, bool is_whole = true);
  [[nodiscard]] Story own_story(pid_t pid_to_attach_to) const;
  void hear_of_job(bool now);
  bool look_inside(bool fatal);  // Returns whether that has put an end to the process's GPU work.

  pid_t pid_;
  Teller teller_;
  std::optional<JobStall> job_;
  Shelf shelf_;
  StallInside inside_;
  std::filesystem::path path_;
  std::optional<dump::Dump> dump_;
  std::optional<dump::Usage> first_usage_;  // Of a follower, before its first dump.
  std::string subject_;                     // What the record alone blamed at the last refresh.
  double refresh_at_ = 0;
  double interval_ = 0;
  double stuck_for_ = 0;
  bool has_stalled_ = false;
  bool is_fatal_ = false;
  bool had_waiters_ = false;
  bool save_failed_ = false;
};

}  // namespace cuhang::cli
