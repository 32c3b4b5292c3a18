#include "diagnose/races.hpp"

#include <algorithm>

#include "dump/lookup.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Operation;
using dump::Position;
using dump::Stream;

bool raced_legacy(const Operation& operation) { return operation.legacy_unmarked != 0 || operation.legacy_racing != 0; }

// Then it waits for nothing, though what shows its end still may.
bool has_started(const Stream& stream) {
  const auto head = dump::candidates_of(stream);
  return !head.empty() && head.front().progress == dump::Progress::started;
}

std::string event_in(const std::vector<dump::Argument>& arguments) {
  const dump::Argument* event = dump::find_by(arguments, &dump::Argument::name, "event");
  return event == nullptr ? "" : event->value;
}

// How far the legacy stream may be ahead of the follower's next marker.
std::uint64_t reach_of(const Stream& follower) {
  std::uint64_t reach = 0;
  for (const Operation& operation : dump::candidates_of(follower)) {
    if (operation.progress != dump::Progress::started || operation.legacy_racing != 0)
      reach = std::max(reach, operation.legacy_sequence + operation.legacy_racing);
  }
  return reach;
}

// The last of the follower's operations that may be ahead of the legacy stream's next marker. Those beyond its own
// candidates are not yet in the way.
std::uint64_t last_ahead_of(const Stream& legacy, bool only_by_a_race, const Stream& follower) {
  const auto head = dump::candidates_of(follower);
  const auto later = dump::operations_after(follower, head.empty() ? follower.finished : head.back().sequence);
  const auto listed = std::span(follower.operations).first(follower.operations.size() - later.size());
  const auto last = std::find_if(listed.rbegin(), listed.rend(), [&](const Operation& operation) {
    return operation.legacy_sequence <= legacy.finished + operation.legacy_unmarked &&
           (!only_by_a_race || raced_legacy(operation));
  });
  return last == listed.rend() ? 0 : last->sequence;
}

}  // namespace

Races::Races(const dump::Dump& dump) : dump_(dump) {
  for (const Stream& stream : dump.streams) {
    const auto head = dump::candidates_of(stream);
    const auto racer = std::ranges::find_if(head, raced_legacy);
    if (!stream.error && stream.finished < stream.queued && (stream.checked_by_proxy || racer != head.end()))
      followers_[stream.context].push_back(
          {stream.checked_by_proxy ? 0 : racer->queued_at, {stream.id, stream.finished + 1}});
    for (const Operation& operation : stream.operations) {
      if (operation.action != dump::Action::event_record) continue;
      std::vector<Position>& records = records_[event_in(operation.arguments)];
      if (!records.empty() && records.back().stream == stream.id) records.pop_back();
      records.push_back({stream.id, operation.sequence});
    }
  }
  records_.erase("");
  for (auto& [context, followers] : followers_) std::ranges::sort(followers, {}, &Follower::queued_at);
}

std::vector<Position> Races::records_of_event(const std::vector<dump::Argument>& arguments) const {
  const auto found = records_.find(event_in(arguments));
  return found == records_.end() ? std::vector<Position>() : found->second;
}

void Races::add_followers(const Stream& stream, Taken& taken, Doubt& doubt) const {
  const auto found = followers_.find(stream.context);
  if (found == followers_.end()) return;
  const std::vector<Follower>& all = found->second;
  const double until = dump::candidates_of(stream).back().queued_at + longest_race;
  const std::size_t count = std::ranges::upper_bound(all, until, {}, &Follower::queued_at) - all.begin();
  doubt.is_open = doubt.is_open || count > 1 || (count == 1 && all.front().head.stream != stream.id);
  for (std::size_t& next = taken.followers[stream.context]; next < count; ++next)
    doubt.positions.push_back(all[next].head);
}

Races::Doubt Races::doubt_about(const Stream& stream, const Stream* legacy, Taken& taken) const {
  Doubt doubt;
  const auto head = dump::candidates_of(stream);
  if (head.empty()) return doubt;
  for (const Operation& operation : head) {
    if (operation.waits_for) doubt.positions.push_back(*operation.waits_for);
    doubt.is_open = doubt.is_open || operation.event_raced;
    if (operation.event_raced && taken.events.insert(event_in(operation.arguments)).second)
      std::ranges::copy(records_of_event(operation.arguments), std::back_inserter(doubt.positions));
  }
  const bool started = has_started(stream);
  if (record::follows_legacy(stream.kind)) {
    if (legacy != nullptr) doubt.positions.push_back({legacy->id, reach_of(stream)});
    if (!started || stream.checked_by_proxy || raced_legacy(head.front())) add_followers(stream, taken, doubt);
  } else if (&stream == legacy) {
    for (const Stream& other : dump_.streams) {
      if (other.context == stream.context && record::follows_legacy(other.kind))
        doubt.positions.push_back({other.id, last_ahead_of(stream, started, other)});
    }
  }
  std::erase_if(doubt.positions, [&](const Position& position) { return position.stream == stream.id; });
  return doubt;
}

}  // namespace cuhang::diagnose
