// The members of WorkReader that read communicators.
#include <fmt/format.h>

#include <span>
#include <utility>

#include "collect/values.hpp"
#include "collect/work_reader.hpp"
#include "dump/words.hpp"

namespace cuhang::collect {
namespace {

using dump::in_order;

// A long queue adds nothing to its oldest entries, and a job has thousands of dumps.
constexpr std::size_t most_unfinished_per_lane = 32;

constexpr auto patterns = in_order("AllReduce", "AllGather", "AlltoAll", "Broadcast", "Gather", "Reduce",
                                   "ReduceScatter", "Scatter", "CommSplit", "Send", "Recv");
constexpr auto types = in_order("int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64",
                                "bfloat16", "float8e4m3", "float8e5m2");
constexpr auto reductions = in_order("sum", "prod", "max", "min", "avg", "custom");
constexpr auto errors = in_order("", "ncclUnhandledCudaError", "ncclSystemError", "ncclInternalError",
                                 "ncclInvalidArgument", "ncclInvalidUsage", "ncclRemoteError");

std::string word(std::span<const std::string_view> words, int number) {
  if (number < 0) return "";
  return std::cmp_less(number, words.size()) ? std::string(words[number]) : std::to_string(number);
}

std::string id_text(std::uint64_t id) { return id == 0 ? "" : fmt::format("{:016x}", id); }

void set_terms(dump::Exchange& exchange, const record::Terms& terms) {
  exchange.operation = word(patterns, static_cast<int>(terms.pattern));
  exchange.count = terms.count;
  exchange.type = word(types, terms.type);
  exchange.reduction = word(reductions, terms.reduction);
  if (terms.partner >= 0) (record::has_peer(terms.pattern) ? exchange.peer : exchange.root) = terms.partner;
}

using Lane = std::pair<int, record::Pattern>;

Lane lane_of(const record::Terms& terms) {
  return record::has_peer(terms.pattern) ? Lane{terms.partner, terms.pattern} : Lane{-1, {}};
}

}  // namespace

// A program that keeps asking about such a call is waiting in it, as surely as if it blocked.
std::optional<dump::Call> WorkReader::background_call() {
  const record::Background& background = record_.ranks.background;
  if (background.since == 0 || time(record_.header.pulse.beat_at) - time(background.polled_at) > 1) return std::nullopt;
  return dump::Call{.name = types_[background.call_type].name, .began_at = time(background.since)};
}

bool WorkReader::has_finished(const record::Exchange& raw) const {
  const record::Position at = raw.position;
  return raw.course == record::Course::done ||
         (at.stream != 0 && at.stream <= record::max_streams && record_.streams[at.stream - 1].finished >= at.sequence);
}

// A replay stands for the exchanges of its graph in that lane. They are known if the graph is in the store.
void WorkReader::add_exchange(std::vector<dump::Exchange>& exchanges, const record::Exchange& raw) {
  dump::Exchange read{.sequence = raw.sequence,
                      .group = raw.group,
                      .position = position(raw.position),
                      .replayed = raw.course == record::Course::replayed,
                      .finished = has_finished(raw),
                      .thread = raw.thread,
                      .queued_at = time(raw.queued_at)};
  if (!read.replayed) {
    set_terms(read, raw.terms);
    read.stack = site(raw.site, raw.python_site);
    return exchanges.push_back(std::move(read));
  }
  const auto published = published_.find({raw.position.stream, raw.position.sequence});
  const StoreView::Entry graph = store_.entry(published == published_.end() || read.finished ? 0 : published->second);
  read.sequence -= std::min(read.sequence, raw.terms.count);
  for (const StoreView::Entry& item : store_.list(graph.links.size() == 4 ? graph.links[1] : 0)) {
    const auto captured = value_from<record::CapturedExchange>(item.content);
    if (item.links.size() != 2 || captured.communicator != raw.communicator ||
        !record::share_lane(captured.terms, raw.terms))
      continue;
    ++read.sequence;
    dump::Exchange& added = exchanges.emplace_back(read);
    set_terms(added, captured.terms);
    added.group = captured.group;
    added.stack = site(item.links[0], item.links[1]);
  }
}

std::vector<dump::Exchange> WorkReader::exchanges(std::vector<const record::Exchange*> listed) {
  std::ranges::sort(listed, {}, [](const record::Exchange* raw) {
    return std::tuple(raw->queued_at, std::uint64_t{raw->position.sequence} - 1, raw->group, raw->sequence);
  });
  const auto middle =
      std::stable_partition(listed.begin(), listed.end(), [&](const auto* raw) { return has_finished(*raw); });
  const std::span finished(listed.begin(), middle);
  const std::span unfinished(middle, listed.end());
  std::vector<dump::Exchange> all;
  for (const auto* raw : finished.last(std::min(finished.size(), record::finished_per_communicator)))
    add_exchange(all, *raw);
  std::map<Lane, std::size_t> counts;
  for (const record::Exchange* raw : unfinished) {
    if (++counts[lane_of(raw->terms)] <= most_unfinished_per_lane) add_exchange(all, *raw);
  }
  return all;
}

std::vector<dump::Communicator> WorkReader::communicators() {
  const record::Ranks& ranks = record_.ranks;
  std::vector<dump::Communicator> all;
  if (ranks.communicators_used == 0) return all;
  std::map<std::size_t, std::vector<const record::Exchange*>> listed;
  for (const record::Exchange& exchange : ranks.exchanges) listed[exchange.communicator].push_back(&exchange);
  for (std::size_t slot = 1; slot <= ranks.communicators.size(); ++slot) {
    const record::Communicator& raw = ranks.communicators[slot - 1];
    if (raw.id == 0) continue;
    dump::Communicator& read =
        all.emplace_back(dump::Communicator{.id = id_text(raw.id),
                                            .parent = id_text(raw.parent),
                                            .device = raw.device,
                                            .membership = std::min(raw.membership, record::Membership::left),
                                            .call = types_[raw.call_type].name,
                                            .thread = raw.thread,
                                            .changed_at = time(raw.changed_at),
                                            .stack = site(raw.site, raw.python_site),
                                            .error = word(errors, raw.error),
                                            .collectives = raw.collectives,
                                            .exchanges = exchanges(std::move(listed[slot]))});
    if (raw.size > 0) std::tie(read.rank, read.size) = std::pair(raw.rank, raw.size);
    for (const record::Peer& peer : ranks.peers) {
      if (peer.communicator == slot) read.peers.push_back({peer.rank, peer.sends, peer.receives});
    }
  }
  return all;
}

}  // namespace cuhang::collect
