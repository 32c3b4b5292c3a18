// One process's part in a stall of its job: it brings the others in, and tells or hears the job's one verdict.
#pragma once

#include <functional>
#include <set>

#include "cli/neighbours.hpp"
#include "cli/stall_folder.hpp"
#include "cli/teller.hpp"

namespace cuhang::cli {

class JobStall {
 public:
  // For a process that has stalled. Nothing if it is in no job.
  static std::optional<JobStall> begin(record::Record& record);

  // For one that has not, and has been `quiet` for so many seconds: the stall that it is called to, or finds.
  static std::optional<JobStall> answer(record::Record& record, double quiet);

  [[nodiscard]] const std::string& id() const { return placement_.job.id; }

  // Gives the dump its place in the job. Until it is whole it is saved under a name that nobody waits for.
  std::filesystem::path save(dump::Dump& dump, bool is_whole);

  void summon_neighbours();

  // Dumps those that the last summons found unable to do so themselves.
  void stand_in_for_neighbours();

  // Nothing unless the verdict is new. `own` stands in if no other dump comes. With `now`, none is waited for.
  std::optional<Story> news(const std::function<Story()>& own, bool now);
  [[nodiscard]] bool is_gathering() const;

  // As of the last call of `news`. A stall that has just recovered is given a moment to do so in this process too.
  [[nodiscard]] StallFolder::Status status() const { return status_; }
  [[nodiscard]] bool has_left_this_process_behind() const;

  // The launcher ends the other ranks when one ends, so none does while another's GPU core is still to come.
  void mark_core(bool is_pending) { folder_.mark_core(is_pending); }
  void await_other_cores();

  // This process's part is over. If it is the speaker's, so is the stall.
  void recover(bool keep_dumps);
  void end();

 private:
  JobStall(record::Record& record, collect::Placement placement, StallFolder folder);

  [[nodiscard]] std::filesystem::path file_of(const dump::Dump& dump, std::string_view suffix) const;
  std::filesystem::path save_as(dump::Dump& dump, std::string_view suffix);
  [[nodiscard]] bool is_slow() const { return note_.starts_with("slow"); }
  void look_for_deaths();
  [[nodiscard]] std::size_t whole_dumps() const;
  [[nodiscard]] double patience() const;
  std::optional<Story> gather(const std::function<Story()>& own, bool now);
  std::optional<Story> listen();

  record::Record* record_;
  collect::Placement placement_;
  StallFolder folder_;
  StallFolder::Status status_ = StallFolder::Status::open;
  Neighbours absent_;
  std::set<std::pair<std::uint64_t, pid_t>> buried_;  // By pid namespace.
  std::size_t expected_ = 1;
  double joined_at_;
  double open_at_;  // When it was last seen to be open.
  double check_at_ = 0;
  std::filesystem::file_time_type gathered_;  // The folder's time at the last gathering.
  std::string note_;
};

}  // namespace cuhang::cli
