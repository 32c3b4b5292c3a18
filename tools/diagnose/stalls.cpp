#include "diagnose/stalls.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;

// How much longer than the timeout markers may stay silent before that is itself reported.
constexpr double patience_with_markers = 0.5;

// A launch that was in the driver when another call began is stamped a little after it.
constexpr double racing_launch = 0.05;

constexpr double never = 1e9;

bool has_answer(const std::vector<Root>& roots) {
  return std::ranges::any_of(roots, [](const Root& root) { return !is_mute(*root.stream); });
}

bool is_behind_work(const Stall& stall) { return stall.confirmed && !stall.roots.empty(); }

class Assessor {
 public:
  Assessor(const dump::Dump& dump, double timeout, double from)
      : dump_(dump),
        waits_(dump),
        timeout_(timeout > 0 ? timeout : never),
        from_(from),
        result_{{}, dump.taken_at + std::min(timeout_, dump.settings.idle_timeout.value_or(never))} {}

  Assessment run() && {
    find_last_holder();
    std::vector<Root> roots = waits_.all_roots();
    const bool only_ignored_run = !drop_ignored(roots);
    std::erase_if(roots, [&](const Root& root) { return may_be_behind_ignored(root); });
    consider_work(roots);
    if (!result_.stalls.empty()) standstill_ = result_.stalls.front();
    consider_waiters();
    if (const auto first = std::ranges::find_if(result_.stalls, is_behind_work);
        !standstill_ && first != result_.stalls.end()) {
      standstill_ = *first;
      result_.stalls.clear();
      consider_waiters();
    }
    for (const dump::Capture& capture : dump_.captures) consider_capture(capture);
    for (const dump::Compilation& compilation : dump_.compilations) consider_compiler(compilation);
    if (roots.empty() && !(only_ignored_run && main_thread_waits())) consider_idleness();
    std::stable_sort(result_.stalls.begin(), result_.stalls.end(), [](const Stall& a, const Stall& b) {
      return std::tie(a.cause, a.since) < std::tie(b.cause, b.since);
    });
    return std::move(result_);
  }

 private:
  // Work that is seen to stand still explains a wait better than work that may have finished, or may only be waiting.
  [[nodiscard]] Blockage follow(std::vector<dump::Position> awaited, double since) {
    Blockage blockage = waits_.follow(std::move(awaited), since);
    if (!has_answer(blockage.roots)) return blockage;
    std::erase_if(blockage.roots, [](const Root& root) { return is_mute(*root.stream); });
    blockage.confirmed_at = blockage.answered_at;
    if (std::ranges::any_of(blockage.roots, [&](const Root& root) { return !root.in_doubt && !is_meant_to_run(root); }))
      std::erase_if(blockage.roots, [](const Root& root) { return root.in_doubt; });
    if (std::ranges::all_of(blockage.roots, only_orders)) {
      std::vector<Root> rivals = waits_.rivals_of(blockage.roots.front());
      if (has_answer(rivals)) blockage.roots = std::move(rivals);
    }
    return blockage;
  }

  [[nodiscard]] bool has_lasted(double began) const { return dump_.taken_at - began >= std::min(timeout_, 1.0) / 2; }

  // The driver's lock does not go to the call that came first.
  void find_last_holder() {
    for (const dump::Thread& thread : dump_.threads) {
      const dump::Call* call = dump::innermost_call(thread);
      if (call != nullptr && dump::may_hold_driver(*call) && has_lasted(call->began_at))
        last_holder_at_ = std::max(last_holder_at_, call->began_at);
    }
  }

  bool is_due(double time) {
    if (time > dump_.taken_at) result_.next_due = std::min(result_.next_due, time);
    return time <= dump_.taken_at;
  }

  // Remembered, because every thread may ask about every stream.
  bool is_meant_to_run(const Root& root) {
    const auto [answer, is_new] = meant_to_run_.try_emplace(root.stream);
    if (!is_new) return answer->second;
    return answer->second = std::ranges::any_of(root.candidates, [&](const dump::Operation& operation) {
             return operation.action == Action::kernel && is_ignored(dump_.settings, operation.name);
           });
  }

  bool may_be_behind_ignored(const Root& root) {
    return !dump_.settings.ignore_kernels.empty() &&
           std::ranges::any_of(waits_.rivals_of(root), [&](const Root& rival) { return is_meant_to_run(rival); });
  }

  // Returns whether something is left to wait for, or nothing ever was.
  bool drop_ignored(std::vector<Root>& roots) {
    return std::erase_if(roots, [&](const Root& root) { return is_meant_to_run(root); }) == 0 || !roots.empty();
  }

  // Returns whether it is a stall.
  bool weigh(Stall stall, const Blockage& blockage) {
    stall.since = std::max(blockage.since, from_);
    // Many operations that no marker separates may each be quick, and take long together.
    const double allowed = timeout_ * static_cast<double>(std::clamp<std::uint64_t>(blockage.unseen / 4, 1, 8));
    if (!is_due(stall.since + allowed)) return false;
    stall.confirmed = blockage.confirmed_at >= stall.since + allowed;
    const double given_up_at = std::max(stall.since, blockage.confirmed_at) + timeout_ + patience_with_markers;
    if (!stall.confirmed && (stall.thread == nullptr || given_up_at > dump_.taken_at)) {
      // Markers that still answer will confirm it within a tick.
      is_due(dump_.taken_at - blockage.confirmed_at < patience_with_markers ? dump_.taken_at + 0.001 : given_up_at);
      return false;
    }
    stall.roots = blockage.roots;
    result_.stalls.push_back(std::move(stall));
    return true;
  }

  // A thread that waits for work which already stands still need not wait out the timeout again to be named.
  void join_standstill(Stall stall, const Blockage& blockage, double began) {
    if (!standstill_ || standstill_->roots.empty() || !waits_for(blockage.roots, standstill_->roots.front())) return;
    const bool means_to_wait = stall.direct && (stall.poll != nullptr || stall.call->action == Action::sync);
    if (!means_to_wait && !has_lasted(began)) return;
    stall.since = standstill_->since;
    stall.roots = blockage.roots;
    result_.stalls.push_back(std::move(stall));
  }

  void consider_waiters() {
    for (const dump::Thread& thread : dump_.threads) consider_call(thread);
    for (const dump::Stream& stream : dump_.streams) consider_poll(stream);
  }

  void consider_call(const dump::Thread& thread) {
    const dump::Call* call = dump::innermost_call(thread);
    if (call == nullptr) return;
    const double began = thread.call ? thread.call->began_at : call->began_at;
    if (!is_due(began + timeout_) && !standstill_) return;
    if (call->action == Action::compile || dump::is_opencl_call(*call)) {  // Neither waits for CUDA's work.
      const double since = call->action == Action::compile ? began : std::max(began, dump_.process.worked_at);
      weigh({.thread = &thread, .call = call, .direct = false}, follow({}, since));
      return;
    }
    Blockage blockage = follow(waits_.awaited_by(*call), began);
    if (blockage.roots.empty()) blockage = follow(waits_.overtakers_of(*call), blockage.since);
    Stall stall{.thread = &thread,
                .call = call,
                .direct = !blockage.roots.empty() && call->action != Action::free && call->action != Action::load};
    if (stall.direct && !drop_ignored(blockage.roots) && call->action == Action::sync) return;
    // Any call can be held up by earlier work: by itself, or behind the lock that another thread's call holds.
    if (!has_answer(blockage.roots)) {
      Blockage earlier = follow(
          waits_.queued_by(std::max(call->began_at, last_holder_at_) + racing_launch, std::nullopt), blockage.since);
      if (blockage.roots.empty() || has_answer(earlier.roots)) blockage = std::move(earlier), stall.direct = false;
    }
    std::stable_partition(blockage.roots.begin(), blockage.roots.end(),
                          [&](const Root& root) { return !is_meant_to_run(root); });
    if (!weigh(stall, blockage)) join_standstill(stall, blockage, began);
  }

  void consider_poll(const dump::Stream& stream) {
    const dump::Thread* thread = stream.poll ? dump::find_thread(dump_, stream.poll->thread) : nullptr;
    if (thread == nullptr || dump_.taken_at - stream.poll->last_at >= timeout_) return;
    const dump::Position end{stream.id, stream.poll->sequence};
    Blockage blockage =
        follow(stream.poll->of_stream ? waits_.awaited_on(end, stream.poll->first_at, false) : std::vector{end},
               stream.poll->first_at);
    if (blockage.roots.empty() || !drop_ignored(blockage.roots)) return;
    is_due(blockage.since + timeout_);
    if (stream.poll->last_at - stream.poll->first_at < timeout_ / 2) return;
    const Stall stall{.thread = thread, .poll = &*stream.poll};
    if (!weigh(stall, blockage)) join_standstill(stall, blockage, stream.poll->first_at);
  }

  // Each stream by itself, so that newly queued work does not hide a kernel that has long been stuck.
  void consider_work(const std::vector<Root>& roots) {
    for (const Root& root : roots) {
      if (weigh({.cause = Stall::Cause::work},
                follow({{root.stream->id, root.stream->queued}}, dump_.process.worked_at)))
        return;
    }
  }

  void consider_capture(const dump::Capture& capture) {
    const double since = std::max(capture.added_at, from_);
    // Its thread may be held up on its way to add to it, which is for the first rule to judge.
    const dump::Thread* thread = dump::find_thread(dump_, capture.thread);
    const dump::Call* call = thread != nullptr ? dump::innermost_call(*thread) : nullptr;
    if (call != nullptr && call->action != Action::sync && call->began_at < since + timeout_ / 2 &&
        !waits_.all_roots().empty())
      return;
    if (is_due(since + timeout_))
      result_.stalls.push_back({.cause = Stall::Cause::capture, .capture = &capture, .since = since});
  }

  void consider_compiler(const dump::Compilation& compilation) {
    if (compilation.compiler != dump::Compiler::program || compilation.pid != dump_.process.pid) return;
    const double since = std::max(compilation.began_at.value_or(0), from_);
    if (is_due(since + timeout_)) result_.stalls.push_back({.cause = Stall::Cause::compiler, .since = since});
  }

  [[nodiscard]] bool main_thread_waits() const {
    const dump::Thread* thread = dump::find_thread(dump_, dump_.process.pid);
    const auto is_polled = [&](const dump::Stream& stream) {
      return stream.poll && stream.poll->thread == thread->id &&
             dump_.taken_at - stream.poll->last_at < dump_.settings.idle_timeout.value_or(0);
    };
    return thread != nullptr &&
           (dump::innermost_call(*thread) != nullptr || std::ranges::any_of(dump_.streams, is_polled));
  }

  void consider_idleness() {
    const double since = std::max(dump_.process.active_at, from_);
    if (dump_.settings.idle_timeout && is_due(since + *dump_.settings.idle_timeout))
      result_.stalls.push_back({.cause = Stall::Cause::idle, .since = since});
  }

  const dump::Dump& dump_;
  Waits waits_;
  double timeout_;
  double from_;
  double last_holder_at_ = 0;
  Assessment result_;
  std::optional<Stall> standstill_;  // Under the second rule, or else of the first thread whose wait is due.
  std::map<const dump::Stream*, bool> meant_to_run_;
};

}  // namespace

Assessment assess(const dump::Dump& dump, double timeout, double from) { return Assessor(dump, timeout, from).run(); }

bool is_ignored(const dump::Settings& settings, const std::string& kernel) {
  if (settings.ignore_kernels.empty()) return false;
  const std::array spellings = {kernel, std::string(dump::function_name(kernel)), dump::short_name(kernel),
                                dump::bare_name(kernel)};
  return std::ranges::any_of(settings.ignore_kernels, [&](const std::string& pattern) {
    return std::ranges::any_of(spellings,
                               [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
  });
}

}  // namespace cuhang::diagnose
