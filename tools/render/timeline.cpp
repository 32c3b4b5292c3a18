#include "render/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "dump/words.hpp"
#include "render/phrases.hpp"
#include "render/queues.hpp"
#include "render/stacks.hpp"

namespace cuhang::render {
namespace {

using dump::Operation;
using dump::Stream;
using dump::Thread;

constexpr double longest_run = 1e8;

// The first operation of a mark.
struct Queued {
  const Stream* stream;
  const Operation* operation;
  Anchor anchor;
};

const dump::Call* outermost_call(const Thread& thread) {
  return thread.call ? &*thread.call : dump::innermost_call(thread);
}

// Null if the record dropped it.
const Operation* head_of(const Stream& stream) {
  const auto rest = dump::unfinished(stream);
  return rest.empty() || rest.front().dropped_before != 0 ? nullptr : &rest.front();
}

bool may_have_queued(const dump::Dump& dump, const dump::Call& call, const Queued& queued) {
  const Operation& operation = *queued.operation;
  if (call.name != operation.call || operation.queued_at < call.began_at ||
      operation.queued_at > call.ended_at.value_or(operation.queued_at))
    return false;
  if (call.action == dump::Action::kernel && !call.kernel.empty() && call.kernel != operation.name) return false;
  const dump::Argument* handle = dump::find_by(call.arguments, &dump::Argument::name, "stream");
  return handle == nullptr || call.action < dump::Action::kernel || handle->value == queued.stream->handle ||
         dump::find_by(dump.streams, &Stream::handle, handle->value) == nullptr;
}

class Drafter {
 public:
  Drafter(const dump::Dump& dump, const dump::Verdict& verdict, Bounds bounds)
      : dump_(dump), verdict_(verdict), bounds_(bounds), result_{std::clamp(dump.taken_at, 0.0, longest_run)} {
    for (const dump::Position& position : verdict.operations) blamed_.emplace(position.stream, position.sequence);
  }

  Timeline run() && {
    const std::vector<const Thread*> threads = bounded(active_threads());
    const std::vector<const Stream*> streams = bounded(active_streams());
    result_.lanes.resize(threads.size());
    for (const Stream* stream : streams) add_stream(*stream);
    for (std::size_t lane = 0; lane < threads.size(); ++lane) fill_thread(lane, *threads[lane]);
    for (const Stream* stream : streams) {
      if (const Operation* head = head_of(*stream)) link_wait(stream_lanes_[stream->id], head->waits_for);
    }
    // A recovered stall went on after its dump.
    if (verdict_.stuck_for > 0 && verdict_.state != dump::State::failed)
      result_.stalled_at = within(dump_.recovered_at.value_or(dump_.taken_at) - verdict_.stuck_for);
    return std::move(result_);
  }

 private:
  [[nodiscard]] double within(double time) const { return time > 0 ? std::min(time, result_.now) : 0; }

  template <class T>
  std::vector<T> bounded(std::vector<T> all) {
    result_.omitted_lanes += all.size() - std::min(all.size(), bounds_.lanes);
    all.resize(std::min(all.size(), bounds_.lanes));
    return all;
  }

  [[nodiscard]] const dump::Waiter* waiter_of(const Thread& thread) const {
    return dump::find_by(verdict_.waiters, &dump::Waiter::thread, thread.id);
  }

  [[nodiscard]] std::vector<const Thread*> active_threads() const {
    std::set<std::int64_t> launchers;
    for (const Stream& stream : dump_.streams) {
      for (const Operation& operation : stream.operations) launchers.insert(operation.thread);
    }
    std::vector<const Thread*> threads;
    for (const Thread& thread : dump_.threads) {
      if (waiter_of(thread) != nullptr || outermost_call(thread) != nullptr || !thread.recent_calls.empty() ||
          launchers.contains(thread.id))
        threads.push_back(&thread);
    }
    std::ranges::stable_sort(threads, {}, [&](const Thread* thread) {
      return std::ranges::find(verdict_.waiters, thread->id, &dump::Waiter::thread);
    });
    return threads;
  }

  [[nodiscard]] std::vector<const Stream*> active_streams() const {
    std::vector<const Stream*> streams = busy_streams(dump_, verdict_);
    const std::size_t busy = streams.size();
    for (const Stream& stream : dump_.streams) {
      if (stream.finished >= stream.queued && !stream.operations.empty()) streams.push_back(&stream);
    }
    std::ranges::stable_sort(std::span(streams).subspan(busy), std::greater(), &Stream::advanced_at);
    return streams;
  }

  [[nodiscard]] Mark mark_of(const Stream& stream, const Operation& operation) const {
    const bool is_blamed = blamed_.contains({stream.id, operation.sequence});
    const double time = within(operation.queued_at);
    return {operation_label(dump_, operation),
            std::string(dump::word_for(operation.progress)),
            is_blamed                               ? Tone::blamed
            : operation.sequence <= stream.finished ? Tone::done
                                                    : Tone::pending,
            time,
            time,
            fmt::format("#{}: {}  {}", operation.sequence, operation.name, shape_text(operation)),
            operation.stack};
  }

  void add_operations(Lane& lane, const Stream& stream) {
    const bool is_long = stream.operations.size() > bounds_.operations;
    for (std::span<const Operation> rest = stream.operations; !rest.empty();) {
      Mark mark = mark_of(stream, rest.front());
      const auto differs = [&](const Operation& other) {
        return other.name != rest.front().name || other.progress != rest.front().progress;
      };
      std::size_t count = is_long ? std::ranges::find_if(rest, differs) - rest.begin() : 1;
      if (count < rest.size() && lane.marks.size() + 1 >= bounds_.operations) {
        count = rest.size();
        mark.name += fmt::format(" and {} more", dump::count_text(count - 1));
      } else if (count > 1) {
        mark.name += " x" + dump::count_text(count);
      }
      queued_[rest.front().thread].push_back({&stream, &rest.front(), {result_.lanes.size(), lane.marks.size()}});
      lane.marks.push_back(std::move(mark));
      rest = rest.subspan(count);
    }
  }

  // The markers alone cannot tell which of a stream's operations has faulted, but the verdict may.
  [[nodiscard]] std::vector<Stretch> stretches_in(const Stream& stream) const {
    const bool is_known = verdict_.kind == dump::Kind::gpu_fault && verdict_.operations.size() == 1 &&
                          verdict_.operations.front().stream == stream.id;
    return is_known ? std::vector<Stretch>() : stretches_of(dump_, verdict_, stream);
  }

  void add_stream(const Stream& stream) {
    Lane lane{stream_title(stream), true};
    add_operations(lane, stream);
    if (stream.finished != 0) lane.advanced_at = within(stream.advanced_at);
    for (Stretch& stretch : stretches_in(stream)) {
      if (stretch.state == "finished") continue;
      if (lane.span) {
        lane.behind += fmt::format("{}{}: {}", lane.behind.empty() ? "" : "; ", stretch.state, stretch.text);
        continue;
      }
      Mark head = head_of(stream) == nullptr ? Mark{.tone = Tone::pending} : mark_of(stream, *head_of(stream));
      head.name = std::move(stretch.text), head.state = std::move(stretch.state);
      head.begin = std::max(head.begin, lane.advanced_at.value_or(0)), head.end = result_.now;
      lane.span = std::move(head);
    }
    stream_lanes_[stream.id] = result_.lanes.size();
    result_.lanes.push_back(std::move(lane));
  }

  [[nodiscard]] Mark mark_of(const dump::Call& call) const {
    const double begin = within(call.began_at);
    return {call.repeats == 1 ? call.name : call.name + " x" + dump::count_text(call.repeats),
            fmt::format("returned {}", call.result.value_or(0)),
            Tone::done,
            begin,
            std::max(begin, within(call.ended_at.value_or(0))),
            call_text(call, true)};
  }

  [[nodiscard]] std::optional<Mark> wait_of(const Thread& thread) const {
    const dump::Waiter* waiter = waiter_of(thread);
    const dump::Call* call = outermost_call(thread);
    const bool is_culprit = waiter != nullptr && verdict_.operations.empty() && waiter == &verdict_.waiters.front();
    Mark mark{.tone = is_culprit ? Tone::blamed : Tone::pending, .end = result_.now, .stack = thread.stack};
    if (call != nullptr && (waiter == nullptr || !waiter->polls)) {
      mark.name = dump::user_call(dump_.code, thread.stack, call->name), mark.state = "in";
      mark.begin = within(call->began_at), mark.details = call_text(*call, true);
    } else if (waiter != nullptr) {
      mark.name = waiter->call, mark.state = waiter->polls ? "polls" : "in";
      mark.begin = within(waiter->since), mark.details = state_text(thread);
    }
    return mark.state.empty() ? std::nullopt : std::optional(mark);
  }

  // The record keeps only a thread's last few calls. An operation tells of an earlier one, but not how long it took.
  void add_calls(std::size_t number, const Thread& thread) {
    std::vector<Mark>& marks = result_.lanes[number].marks;
    std::vector<Queued>& queued = queued_[thread.id];
    std::ranges::stable_sort(queued, {}, [](const Queued& one) { return one.operation->queued_at; });
    const std::vector<dump::Call>& calls = thread.recent_calls;
    const dump::Call* open = outermost_call(thread);
    std::vector<std::pair<std::size_t, Anchor>> by_recent;
    std::vector<bool> used(calls.size());
    for (const Queued& one : queued) {
      const Operation& operation = *one.operation;
      std::optional<std::size_t> match;
      for (std::size_t i = 0; i < calls.size() && (!match || used[*match]); ++i) {
        if (may_have_queued(dump_, calls[i], one)) match = i;
      }
      if (match) {
        used[*match] = true;
        by_recent.emplace_back(*match, one.anchor);
      } else if (open != nullptr && may_have_queued(dump_, *open, one)) {
        result_.links.push_back({{number}, one.anchor});
      } else if (calls.empty() || operation.queued_at <= calls.front().began_at) {
        const std::string name = dump::user_call(dump_.code, operation.stack, operation.call);
        const double time = within(operation.queued_at);
        if (marks.empty() || marks.back().name != name || marks.back().begin != time)
          marks.push_back({name, "called", Tone::done, time, time, "", operation.stack});
        result_.links.push_back({{number, marks.size() - 1}, one.anchor});
      }
    }
    for (const auto& [call, anchor] : by_recent) result_.links.push_back({{number, marks.size() + call}, anchor});
    for (const dump::Call& call : calls) marks.push_back(mark_of(call));
  }

  // Whoever waits for a place in a stream waits for that stream's head.
  bool link_wait(std::size_t from, std::optional<dump::Position> awaited) {
    const auto lane = awaited ? stream_lanes_.find(awaited->stream) : stream_lanes_.end();
    if (lane == stream_lanes_.end() || lane->second == from) return false;
    const Stream& stream = *dump::find_stream(dump_, awaited->stream);
    if (stream.finished >= awaited->sequence || !result_.lanes[from].span || !result_.lanes[lane->second].span)
      return false;
    result_.links.push_back({{from}, {lane->second}, true});
    return true;
  }

  [[nodiscard]] std::optional<dump::Position> awaited_by(const Thread& thread) const {
    const dump::Waiter* waiter = waiter_of(thread);
    for (const Stream& stream :
         waiter != nullptr && waiter->polls ? std::span(dump_.streams) : std::span<const Stream>()) {
      if (stream.poll && stream.poll->thread == thread.id && stream.poll->sequence > stream.finished)
        return dump::Position{stream.id, stream.poll->sequence};
    }
    const dump::Call* call = dump::innermost_call(thread);
    return call != nullptr ? call->waits_for : std::nullopt;
  }

  void fill_thread(std::size_t number, const Thread& thread) {
    result_.lanes[number] = {.title = "thread " + id_and_name(thread), .span = wait_of(thread)};
    add_calls(number, thread);
    if (!link_wait(number, awaited_by(thread)) && waiter_of(thread) != nullptr && !verdict_.operations.empty())
      link_wait(number, verdict_.operations.front());
  }

  const dump::Dump& dump_;
  const dump::Verdict& verdict_;
  Bounds bounds_;
  Timeline result_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> blamed_;
  std::map<std::uint64_t, std::size_t> stream_lanes_;
  std::map<std::int64_t, std::vector<Queued>> queued_;  // By thread.
};

}  // namespace

Timeline timeline_of(const dump::Dump& dump, const dump::Verdict& verdict, Bounds bounds) {
  return Drafter(dump, verdict, bounds).run();
}

}  // namespace cuhang::render
