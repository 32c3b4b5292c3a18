#include "collect/watch.hpp"

#include <algorithm>

#include "collect/native/timeouts.hpp"
#include "collect/python/threads.hpp"
#include "dump/owners.hpp"

namespace cuhang::collect {
namespace {

// A pool of busy workers would otherwise use up the whole watch in one look.
constexpr std::size_t most_threads_per_look = 8;

}  // namespace

// Costly to make, and not needed for a process in which nothing runs.
struct Watch::Reader {
  explicit Reader(pid_t pid) : native(pid), python(pid) {}

  native::Glancer native;
  python::Glancer python;
};

Watch::Watch(pid_t pid) : pid_(pid) {
  for (const pid_t tid : native::list_tasks(pid)) {
    if (dump::is_cuhang_thread(native::read_task_name(tid))) continue;
    if (const auto usage = native::read_usage(tid)) threads_[tid] = {*usage, *usage};
  }
}

Watch::Watch(Watch&& other) noexcept = default;
Watch::~Watch() = default;

std::vector<pid_t> Watch::threads_that_ran() {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - began_;
  std::vector<pid_t> tids;
  for (auto& [tid, thread] : threads_) {
    const auto usage = native::read_usage(tid);
    if (!usage) continue;
    if (usage->running || *usage != thread.last) ++thread.track.wakes;
    thread.last = *usage;
    thread.track.busy_share = (usage->busy - thread.first.busy) / elapsed;
    if (thread.track.wakes != 0) tids.insert(tid == pid_ ? tids.begin() : tids.end(), tid);
  }
  tids.resize(std::min(tids.size(), most_threads_per_look));
  return tids;
}

void Watch::look(bool with_stacks) {
  const std::vector<pid_t> tids = threads_that_ran();
  if (tids.empty() || !with_stacks) return;
  if (!reader_) reader_ = std::make_unique<Reader>(pid_);
  std::vector<native::ThreadSnapshot> snapshots = reader_->native.glance(tids);
  auto frames = reader_->python.glance(snapshots);
  for (native::ThreadSnapshot& snapshot : snapshots) {
    threads_[snapshot.proc_tid].track.looks.push_back(
        {std::move(snapshot.addresses), std::move(frames[snapshot.thread.id]), snapshot.thread.stack_method == "proc"});
  }
}

bool Watch::is_stirring(std::chrono::milliseconds within) const {
  const native::Memory memory(pid_);
  return std::ranges::any_of(threads_, [&](const auto& entry) {
    const auto& [tid, thread] = entry;
    const bool is_drivers = tid != pid_ && native::read_task_name(tid).starts_with("cuda");
    return !is_drivers && (thread.track.wakes != 0 || native::wakes_within(tid, memory, within) ||
                           native::read_usage(tid) != thread.last);
  });
}

const Track* Watch::track(pid_t tid) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? nullptr : &found->second.track;
}

}  // namespace cuhang::collect
