#include "cli/neighbours.hpp"

#include <set>

#include "collect/native/family.hpp"
#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/process.hpp"
#include "collect/reading.hpp"
#include "collect/surroundings.hpp"
#include "dump/error.hpp"
#include "record/pace.hpp"

namespace cuhang::cli {
namespace {

namespace native = collect::native;
using collect::Placement;
using collect::RecordMapping;

constexpr std::size_t most_relatives = 512;

bool is_same_job(const std::optional<Placement>& other, const Placement& own) {
  return other && other->job.id == own.job.id && other->job.restart == own.job.restart;
}

std::optional<Placement> ranked(const record::Record& record) {
  const auto placement = collect::placement_of(record);
  return placement ? placement : collect::placement_by_communicator(record);
}

class Search {
 public:
  Search(const record::Record& own, const Placement& placement) : own_(own), placement_(placement) {
    ranks_.insert(placement.job.rank);
    pids_.insert(own.header.pid);
  }

  Neighbours run() && {
    std::vector<RecordMapping> left;
    for (RecordMapping& record : RecordMapping::all_named()) {
      record.is_left_over() ? left.push_back(std::move(record)) : consider_live(std::move(record));
    }
    // A record has no name where shared memory is short.
    const auto relatives = native::list_descendants(head_, most_relatives);
    if (placement_.head != 0) consider_relative({.pid = head_, .parent = head_});
    for (const dump::Child& relative : relatives) consider_relative(relative);
    for (RecordMapping& record : left) consider_dead(std::move(record));
    for (const dump::Child& relative : placement_.head == 0 ? relatives : std::vector<dump::Child>())
      consider_unrecorded(relative);
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool shares_pids(const record::Record& other) const {
    return other.launcher.pid_namespace == own_.launcher.pid_namespace;
  }

  // Containers that share /dev/shm can have the same names for different things.
  [[nodiscard]] bool belongs(const record::Record& other) const {
    if (other.header.is_compiler || (placement_.on_one_host && !shares_pids(other))) return false;
    if (placement_.head == 0) return is_same_job(ranked(other), placement_);
    return (other.launcher.parent == head_ || other.header.pid == head_) && !collect::placement_of(other) &&
           other.settings.directory == own_.settings.directory;
  }

  [[nodiscard]] bool shares_world(const record::Record& other) const {
    return other.ranks.communicators_used != 0 && other.ranks.communicators[0].id == own_.ranks.communicators[0].id;
  }

  void consider_live(RecordMapping record) {
    const record::Record& other = record.live();
    const pid_t pid = other.header.pid;
    if ((shares_pids(other) && !pids_.insert(pid).second) || !belongs(other)) return;
    ranks_.insert(rank_in(other));
    if (placement_.job.rank == rank_in(other) && shares_world(other)) ++found_.sharing_rank;
    if (other.settings.timeout == 0) return;
    if (shares_pids(other) && native::process_state(pid) == dump::ProcessState::stopped)
      return found_.mute.push_back({pid, rank_in(other)});
    found_.live.push_back(std::move(record));
  }

  void consider_relative(const dump::Child& relative) {
    const auto pid = static_cast<pid_t>(relative.pid);
    if (pids_.contains(pid) || (placement_.head != 0 && relative.parent != head_)) return;
    try {
      // Another user's record does not get to say where the job's dumps go.
      if (auto record = RecordMapping::of_live(pid); record && record->is_own()) consider_live(std::move(*record));
    } catch (const Error&) {
      pids_.insert(pid);
    }
  }

  void consider_dead(RecordMapping record) {
    const record::Record& other = record.live();
    // The collector's own process may just have been killed.
    if (shares_pids(other) && other.header.pid == own_.header.pid) return;
    const double died_by =
        collect::to_seconds(other.header.pulse.beat_at) + collect::to_seconds(record::tick(other.settings.timeout));
    if (collect::to_seconds(record::now()) - died_by > age_ || !belongs(other)) return;
    if (placement_.head != 0 || ranks_.insert(rank_in(other)).second || shares_world(other))
      found_.dead.push_back(std::move(record));
  }

  // The nearest relative with a rank stands for it: its own children inherit the variables.
  void consider_unrecorded(const dump::Child& relative) {
    const auto pid = static_cast<pid_t>(relative.pid);
    if (pids_.contains(pid) || !collect::is_preloaded(pid)) return;
    const auto placement =
        collect::placement_from(native::environment_of(pid), collect::host_name(), static_cast<pid_t>(relative.parent));
    if (is_same_job(placement, placement_) && ranks_.insert(placement->job.rank).second)
      found_.mute.push_back({pid, placement->job.rank});
  }

  const record::Record& own_;
  const Placement& placement_;
  const pid_t head_ = placement_.head != 0 ? placement_.head : own_.launcher.parent;
  const double age_ = native::age_of(own_.header.pid);
  std::set<std::optional<int>> ranks_;
  std::set<pid_t> pids_;
  Neighbours found_;
};

}  // namespace

std::optional<int> rank_in(const record::Record& record) { return ranked(record).value_or(Placement()).job.rank; }

Neighbours find_neighbours(const record::Record& own, const Placement& placement) {
  return Search(own, placement).run();
}

// A process that has started others is their first rank, as under Lightning, and no longer one among its own siblings.
std::optional<Placement> find_job(const record::Record& own) {
  if (own.header.is_compiler) return std::nullopt;
  if (auto placement = collect::placement_of(own)) return placement;
  auto world = collect::placement_by_communicator(own);
  const std::size_t others = world ? *world->job.size - 1 : 1;
  for (const pid_t head : {own.header.pid, own.launcher.parent}) {
    if (head != own.header.pid && collect::keeps_children_apart(head, own.header.pid)) break;
    Placement family = collect::placement_in_family(head);
    if (find_neighbours(own, family).count() >= others) return family;
  }
  return world;
}

}  // namespace cuhang::cli
