#include "diagnose/waits.hpp"

#include <algorithm>

#include "diagnose/exchanges.hpp"
#include "dump/lookup.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Operation;
using dump::Position;
using dump::Stream;

constexpr std::size_t longest_path = 16;

// The sequence number of the stream's last operation for which `early` holds, which it does for all before that one.
template <class Early>
std::uint64_t last_where(const Stream& stream, Early early) {
  const auto first_late = std::partition_point(stream.operations.begin(), stream.operations.end(), early);
  if (first_late == stream.operations.end()) return stream.queued;
  // Of finished operations that are no longer listed, nothing tells.
  return first_late == stream.operations.begin() ? 0 : first_late->sequence - 1;
}

std::uint64_t last_queued_by(const Stream& stream, double time) {
  return last_where(stream, [&](const Operation& operation) { return operation.queued_at <= time; });
}

bool syncs_event(const dump::Call& call) {
  return call.action == dump::Action::sync && call.name.find("Event") != std::string::npos;
}

double queued_at(const Root& root) {
  return root.candidates.empty() ? root.stream->advanced_at : root.candidates.front().queued_at;
}

Root with_exchange(const dump::Dump& dump, Root root) {
  for (const dump::Communicator& communicator : dump.communicators) {
    for (const dump::Exchange& exchange : communicator.exchanges) {
      if (!exchange.replayed && carries(root, exchange))
        return {root.stream, root.candidates, {}, &communicator, &exchange};
    }
  }
  return root;
}

}  // namespace

bool only_orders(const Root& root) {
  return std::ranges::all_of(root.candidates, [](const Operation& operation) {
    return operation.action == dump::Action::event_record || operation.waits_for || operation.event_raced;
  });
}

bool is_mute(const Stream& stream) {
  const auto waiting = dump::unfinished(stream);
  return stream.checked_at == 0 ||
         stream.checked_at < std::max(stream.advanced_at, waiting.empty() ? 0 : waiting.front().queued_at);
}

Waits::Waits(const dump::Dump& dump) : dump_(dump), races_(dump) {
  for (const Stream& stream : dump.streams) {
    by_id_[stream.id] = &stream;
    if (stream.kind == dump::StreamKind::legacy) legacy_by_context_[stream.context] = &stream;
  }
}

const Stream* Waits::legacy_of(const Stream& stream) const {
  const auto found = legacy_by_context_.find(stream.context);
  return found == legacy_by_context_.end() ? nullptr : found->second;
}

const Stream* Waits::stream(std::uint64_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

// After a fault nothing runs, and nothing waits either.
bool Waits::is_unfinished(Position position) const {
  const Stream* found = stream(position.stream);
  return found != nullptr && !found->error && found->finished < std::min(position.sequence, found->queued);
}

std::vector<Position> Waits::queued_by(double time, std::optional<std::uint64_t> context) const {
  std::vector<Position> positions;
  for (const Stream& each : dump_.streams) {
    if (context && each.context != *context) continue;
    positions.push_back({each.id, last_queued_by(each, time)});
  }
  return positions;
}

std::vector<Position> Waits::awaited_on(Position end, double time, bool queues) const {
  const Stream* own = stream(end.stream);
  if (own == nullptr || own->kind == dump::StreamKind::non_blocking || is_unfinished(end)) return {end};
  std::vector<Position> positions = queued_by(time, own->context);
  std::erase_if(positions, [&](const Position& position) {
    const dump::StreamKind kind = stream(position.stream)->kind;
    return own->kind == dump::StreamKind::legacy ? !record::follows_legacy(kind)
                                                 : kind != dump::StreamKind::legacy || !queues;
  });
  positions.insert(positions.begin(), end);
  return positions;
}

std::vector<Position> Waits::awaited_by(const dump::Call& call) const {
  if (call.context) return queued_by(call.began_at, call.context);
  if (!call.waits_for) return {};
  if (syncs_event(call)) return {*call.waits_for};
  return awaited_on(*call.waits_for, call.began_at, call.action != dump::Action::sync);
}

std::vector<Position> Waits::overtakers_of(const dump::Call& call) const {
  if (call.action != dump::Action::sync && call.action != dump::Action::copy) return {};
  if (syncs_event(call)) return races_.records_of_event(call.arguments);
  const double time = call.began_at + longest_race;
  if (call.context) return queued_by(time, call.context);
  const Stream* own = call.waits_for ? stream(call.waits_for->stream) : nullptr;
  if (own == nullptr) return {};
  return awaited_on({own->id, last_queued_by(*own, time)}, time, call.action != dump::Action::sync);
}

std::vector<Position> Waits::dependencies(const Stream& owner, const Operation& operation) const {
  std::vector<Position> positions;
  if (operation.waits_for) positions.push_back(*operation.waits_for);
  if (const Stream* legacy = legacy_of(owner); legacy != nullptr && record::follows_legacy(owner.kind))
    positions.push_back({legacy->id, operation.legacy_sequence});
  if (owner.kind != dump::StreamKind::legacy) return positions;
  for (const Stream& other : dump_.streams) {
    if (other.context != owner.context || !record::follows_legacy(other.kind)) continue;
    positions.push_back({other.id, last_where(other, [&](const Operation& earlier) {
                           return earlier.legacy_sequence < operation.sequence;
                         })});
  }
  return positions;
}

std::vector<Position> Waits::visit_head(const Stream& owner, Search& search) const {
  Blockage& blockage = search.blockage;
  std::vector<Position> awaited;
  blockage.since = std::max(blockage.since, owner.advanced_at);
  blockage.confirmed_at = std::min(blockage.confirmed_at, owner.checked_at);
  if (!is_mute(owner)) blockage.answered_at = std::min(blockage.answered_at, owner.checked_at);
  const auto candidates = dump::candidates_of(owner);
  const auto waiting = dump::unfinished(owner);
  const std::uint64_t next_seen = !candidates.empty() ? candidates.back().sequence
                                  : !waiting.empty()  ? waiting.front().sequence
                                                      : owner.queued;
  blockage.unseen = std::max(blockage.unseen, next_seen - owner.finished);
  bool held_back = false;
  bool in_doubt = false;
  if (!candidates.empty()) {
    const Operation& head = candidates.front();
    blockage.since = std::max(blockage.since, head.queued_at);
    for (const Position& position : dependencies(owner, head)) {
      const bool open = is_unfinished(position);
      if (open && head.progress == dump::Progress::started) continue;
      held_back = held_back || (open && (is_mute(owner) || !is_mute(*stream(position.stream))));
      in_doubt = in_doubt || open;
      awaited.push_back(position);
    }
    // The event has fired and the wait is about to pass: its stream was only looked at first.
    if (const Stream* source = head.waits_for && !held_back ? stream(head.waits_for->stream) : nullptr) {
      blockage.since = std::max(blockage.since, source->advanced_at);
    }
  }
  const Races::Doubt doubt = races_.doubt_about(owner, legacy_of(owner), search.taken);
  std::ranges::copy(doubt.positions, std::back_inserter(awaited));
  in_doubt = in_doubt || doubt.is_open ||
             std::ranges::any_of(doubt.positions, [&](Position position) { return is_unfinished(position); });
  if (held_back) return awaited;
  blockage.roots.push_back(with_exchange(dump_, {&owner, candidates, {}}));
  blockage.roots.back().in_doubt = in_doubt;
  return awaited;
}

std::vector<Root> Waits::rivals_of(const Root& root) const {
  std::vector<Root> rivals;
  std::set<const Stream*> seen = {root.stream};
  Search search;
  std::vector<Position> awaited = root.in_doubt ? visit_head(*root.stream, search) : std::vector<Position>();
  for (std::size_t i = 0; i < awaited.size(); ++i) {
    const Stream* other = stream(awaited[i].stream);
    if (!is_unfinished(awaited[i]) || !seen.insert(other).second) continue;
    std::ranges::copy(visit_head(*other, search), std::back_inserter(awaited));
    Root rival = with_exchange(dump_, {other, dump::candidates_of(*other), {}});
    rival.in_doubt = true;
    if (!only_orders(rival)) rivals.push_back(std::move(rival));
  }
  return rivals;
}

std::vector<Root> Waits::all_roots() const {
  std::vector<Position> ends;
  for (const Stream& each : dump_.streams) {
    if (each.finished < each.queued) ends.push_back({each.id, each.queued});
  }
  return follow(ends, 0).roots;
}

Blockage Waits::follow(std::vector<Position> awaited, double since) const {
  Search search{{.since = since}};
  Blockage& blockage = search.blockage;
  std::map<const Stream*, const Stream*> waiter_of;
  std::vector<const Stream*> waiters(awaited.size());
  for (std::size_t i = 0; i < awaited.size(); ++i) {
    const Position position = awaited[i];
    const Stream* owner = stream(position.stream);
    if (owner == nullptr || position.sequence == 0) continue;
    if (!is_unfinished(position)) {
      // Once a stream has gone on to work that is not waited for, its progress is no excuse.
      if (owner->finished <= position.sequence) blockage.since = std::max(blockage.since, owner->advanced_at);
    } else if (waiter_of.try_emplace(owner, waiters[i]).second) {
      std::ranges::copy(visit_head(*owner, search), std::back_inserter(awaited));
      waiters.resize(awaited.size(), owner);
    }
  }
  for (Root& root : blockage.roots) {
    for (const Stream* step = waiter_of[root.stream]; step != nullptr && root.path.size() < longest_path;
         step = waiter_of[step])
      root.path.push_back(step);
    std::ranges::reverse(root.path);
  }
  std::ranges::sort(blockage.roots, {}, [](const Root& root) { return std::pair(queued_at(root), root.stream->id); });
  return std::move(blockage);
}

}  // namespace cuhang::diagnose
