// One stall's dump and messages, from its first sighting to its end.
#pragma once

#include "cli/shelf.hpp"
#include "cli/stall_inside.hpp"
#include "collect/reading.hpp"
#include "collect/record_mapping.hpp"

namespace cuhang::cli {

class StallKeeper {
 public:
  enum class Outcome { go_on, end_process };

  StallKeeper(record::Record& record, pid_t pid);

  // Saves and reports when the stall is new or has changed, and saves again at growing intervals.
  Outcome observe(collect::Reading reading);

  // A stall that was only ever slow leaves no file.
  void recover(double time);

 private:
  void refresh(collect::Reading reading);
  void save(const dump::Dump& dump);
  [[nodiscard]] bool is_worth_telling(double stuck_for) const;
  void tell(pid_t pid_to_attach_to);
  bool look_inside(bool fatal);  // Returns whether that has put an end to the process's GPU work.
  void tell_calmly();
  void forget_slowness(double lasted);

  record::Requests& requests_;
  pid_t pid_;
  std::uint32_t number_;
  Shelf shelf_;
  StallInside inside_;
  std::filesystem::path path_;
  std::optional<dump::Dump> dump_;
  std::string subject_;  // What the record alone blamed at the last refresh.
  std::string told_;     // What the last report blamed.
  unsigned reports_ = 0;
  double refresh_at_ = 0;
  double interval_ = 0;
  bool is_slow_ = false;
  bool was_stuck_ = false;  // At any refresh.
  bool told_calmly_ = false;
  bool had_waiters_ = false;
  bool save_failed_ = false;
};

}  // namespace cuhang::cli
