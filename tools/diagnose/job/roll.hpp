// Who is in a job: its processes, their ranks, and their seats in each communicator.
#pragma once

#include <map>
#include <span>

#include "diagnose/job/digest.hpp"

namespace cuhang::diagnose::job {

using Processes = std::vector<const Digest*>;

struct Member {
  const Digest* process = nullptr;
  const Seat* seat = nullptr;  // Null for a process that has not begun to join.
};

// One communicator, as all its ranks see it.
struct Table {
  std::vector<Member> members;  // By rank.
  int size = 0;
  bool spans_job = false;  // Its ranks are the launcher's.

  [[nodiscard]] const Member* find(int rank) const;
};

class Roll {
 public:
  // Of several dumps of one process, the most telling is used.
  explicit Roll(std::span<const Digest* const> digests);

  [[nodiscard]] const Processes& processes() const { return processes_; }
  [[nodiscard]] const std::map<std::string, Table>& tables() const { return tables_; }
  [[nodiscard]] const std::vector<int>& absent() const { return absent_; }
  [[nodiscard]] const Digest* with_rank(int rank) const;

  // The launcher's, or else those in the largest communicator.
  [[nodiscard]] std::vector<int> ranks_of(const Processes& processes) const;

  // "rank 2", "ranks 0-3, 7", or "pid 4121" for a process without a rank.
  [[nodiscard]] std::string name(const Processes& processes) const;

  // Dead or stopped, and not merely ended by its launcher after it had waited for long.
  [[nodiscard]] bool is_gone(const Digest& process) const;

 private:
  void seat_everyone();
  void number_everyone();

  Processes processes_;
  std::map<std::string, Table> tables_;
  std::map<const Digest*, std::vector<int>> ranks_;
  std::map<int, const Digest*> by_rank_;
  std::vector<int> absent_;
  int size_ = 0;
  bool some_live_ = false;
};

// "rank 2", "ranks 0-3, 7". `noun` is singular.
std::string numbered(const std::string& noun, std::vector<int> numbers);

// Whether such a name takes a plural verb.
bool is_plural(const std::string& name);

}  // namespace cuhang::diagnose::job
