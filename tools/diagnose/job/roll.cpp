#include "diagnose/job/roll.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dump/quantities.hpp"

namespace cuhang::diagnose::job {
namespace {

constexpr int largest_job = 1 << 20;
constexpr std::size_t most_ranges = 8;

std::optional<int> launcher_rank(const Digest& process) { return process.job ? process.job->rank : std::nullopt; }

// A launcher ends every rank sooner or later, so what one did while it lived says more, unless it was only busy.
auto worth_of(const Digest& digest) {
  const bool shows_wait = digest.state != dump::ProcessState::ended && digest.effort.empty();
  return std::tuple(digest.own.kind == dump::Kind::gpu_fault || digest.own.kind == dump::Kind::crash,
                    digest.trigger != dump::Trigger::failure, shows_wait, digest.taken_at);
}

int rank_of(const Member& member) { return member.seat->rank.value_or(0); }

// As when srun starts one task for each host, and that starts a worker for each GPU.
bool has_workers_of_one_task(const Table& table) {
  std::map<std::optional<int>, const Digest*> by_task;
  return std::ranges::any_of(table.members, [&](const Member& member) {
    return by_task.try_emplace(launcher_rank(*member.process), member.process).first->second != member.process;
  });
}

}  // namespace

const Member* Table::find(int rank) const {
  const auto found = std::ranges::lower_bound(members, rank, {}, rank_of);
  return found != members.end() && rank_of(*found) == rank ? &*found : nullptr;
}

Roll::Roll(std::span<const Digest* const> digests) {
  std::map<std::tuple<std::optional<int>, std::string, std::int64_t>, const Digest*> best;
  for (const Digest* digest : digests) {
    const Digest*& kept = best[{launcher_rank(*digest), digest->host, digest->pid}];
    if (kept == nullptr || worth_of(*digest) > worth_of(*kept)) kept = digest;
  }
  for (const auto& [identity, process] : best) {
    processes_.push_back(process);
    some_live_ = some_live_ || process->state != dump::ProcessState::ended;
    if (process->job) size_ = std::clamp(process->job->size.value_or(0), size_, largest_job);
  }
  seat_everyone();
  number_everyone();
}

void Roll::seat_everyone() {
  for (const Digest* process : processes_) {
    for (const Seat& seat : process->seats) {
      if (!seat.rank || !seat.size || seat.id.empty()) continue;
      Table& table = tables_[seat.id];
      table.members.push_back({process, &seat});
      table.size = std::clamp(*seat.size, table.size, largest_job);
    }
  }
  for (auto& [id, table] : tables_) {
    std::ranges::stable_sort(table.members, {}, rank_of);
    table.spans_job = table.size == size_ && std::ranges::all_of(table.members, [](const Member& member) {
                        return launcher_rank(*member.process) == member.seat->rank;
                      });
  }
}

void Roll::number_everyone() {
  for (const Digest* process : processes_) {
    if (const auto rank = launcher_rank(*process)) ranks_[process] = {*rank};
  }
  const auto found = std::ranges::max_element(tables_, {}, [](const auto& entry) { return entry.second.size; });
  if (found != tables_.end() && (ranks_.empty() || has_workers_of_one_task(found->second))) {
    Table& largest = found->second;
    ranks_.clear();
    for (const Member& member : largest.members) ranks_[member.process].push_back(rank_of(member));
    largest.spans_job = true;
    size_ = largest.size;
  }
  // A rank's helper processes inherit its variables.
  for (const Digest* process : processes_) {
    for (const int rank : ranks_of({process})) {
      const Digest*& holder = by_rank_[rank];
      if (holder == nullptr || holder->seats.size() < process->seats.size()) holder = process;
    }
  }
  for (int rank = 0; rank < size_ && !by_rank_.empty(); ++rank) {
    if (!by_rank_.contains(rank)) absent_.push_back(rank);
  }
}

const Digest* Roll::with_rank(int rank) const {
  const auto found = by_rank_.find(rank);
  return found == by_rank_.end() ? nullptr : found->second;
}

std::vector<int> Roll::ranks_of(const Processes& processes) const {
  std::vector<int> ranks;
  for (const Digest* process : processes) {
    if (const auto found = ranks_.find(process); found != ranks_.end())
      ranks.insert(ranks.end(), found->second.begin(), found->second.end());
  }
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

std::string Roll::name(const Processes& processes) const {
  std::vector<int> pids;
  for (const Digest* process : processes) {
    if (!ranks_.contains(process)) pids.push_back(static_cast<int>(process->pid));
  }
  const std::vector<int> ranks = ranks_of(processes);
  if (pids.empty() || ranks.empty()) return pids.empty() ? numbered("rank", ranks) : numbered("pid", pids);
  return numbered("rank", ranks) + " and " + numbered("pid", pids);
}

bool Roll::is_gone(const Digest& process) const {
  if (process.state != dump::ProcessState::ended) return process.state == dump::ProcessState::stopped;
  const double waited = std::max(process.waited, process.stuck_work ? process.own.stuck_for : 0);
  return waited == 0 || (some_live_ && waited < process.timeout);
}

std::string numbered(const std::string& noun, std::vector<int> numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  std::vector<std::string> ranges;
  std::size_t first = 0;
  while (first < numbers.size() && ranges.size() < most_ranges) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    ranges.push_back(last == first ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
    first = last + 1;
  }
  const std::size_t rest = numbers.size() - first;
  return fmt::format("{}{} {}{}", noun, numbers.size() == 1 ? "" : "s", fmt::join(ranges, ", "),
                     rest == 0 ? "" : fmt::format(" and {} more", dump::count_text(rest)));
}

bool is_plural(const std::string& name) {
  return name.starts_with("ranks") || name.starts_with("pids") || name.find(" and ") != std::string::npos;
}

}  // namespace cuhang::diagnose::job
