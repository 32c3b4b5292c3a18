// Ranks that disagree about one collective, one message, or the shape of a communicator.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "diagnose/exchanges.hpp"
#include "diagnose/job/rules.hpp"

namespace cuhang::diagnose::job {
namespace {

using dump::Exchange;
using Side = std::vector<Attendee>;

constexpr std::size_t most_sides = 4;

struct Dispute {
  const Table* table = nullptr;
  std::vector<Side> sides;  // The largest first.
};

// From the name, such as bfloat16. Zero if that does not tell.
std::uint64_t bits_of(const std::string& type) {
  const std::size_t digits = std::min(type.find_first_of("123456789"), type.size());
  std::uint64_t bits = 0;
  std::from_chars(type.data() + digits, type.data() + type.size(), bits);
  return bits;
}

// What differs, or null. Where nothing is reduced, NCCL only moves bytes.
const char* difference(const Exchange& one, const Exchange& other) {
  if (!one.peer && one.operation != other.operation) return "operation";
  if (one.operation == "CommSplit" && other.operation == "CommSplit") return nullptr;
  const bool same_bytes = one.reduction.empty() && bits_of(one.type) != 0 &&
                          one.count * bits_of(one.type) == other.count * bits_of(other.type);
  if (!same_bytes && one.type != other.type) return "type";
  if (!same_bytes && one.count != other.count) return "count";
  if (one.reduction != other.reduction) return "reduction";
  return one.root != other.root ? "root" : nullptr;
}

bool has_begun(const Attendee& one) { return one.standing->stage <= Stage::entered; }
bool is_inside(const Attendee& one) { return one.standing->stage == Stage::entered; }

// A disagreement that is still queued behind other work has caused nothing yet.
std::optional<Dispute> dispute_among(const Table& table, const Side& attendees) {
  constexpr std::size_t most_compared = 64;
  Dispute dispute{&table};
  for (const Attendee& one : attendees) {
    const auto side = std::ranges::find_if(
        dispute.sides, [&](const Side& each) { return difference(*each.front().exchange, *one.exchange) == nullptr; });
    const bool is_new = side == dispute.sides.end();
    (!is_new                                ? *side
     : dispute.sides.size() < most_compared ? dispute.sides.emplace_back()
                                            : dispute.sides.back())
        .push_back(one);
  }
  const auto begun = [](const Side& side) { return std::ranges::any_of(side, has_begun); };
  if (std::ranges::count_if(dispute.sides, begun) < 2) return std::nullopt;
  std::ranges::stable_sort(dispute.sides, std::greater(), &Side::size);
  return dispute;
}

// Collectives first, and of each kind the earliest: one skipped call makes all later ones differ.
std::vector<Dispute> disputes_at(const Table& table) {
  std::map<std::tuple<bool, std::uint64_t, int, int>, Side> by_number;
  for (const Member& member : table.members) {
    const int rank = member.seat->rank.value_or(0);
    for (std::size_t i = 0; i < member.seat->exchanges.size(); ++i) {
      const Exchange& exchange = member.seat->exchanges[i];
      std::pair ends(rank, exchange.peer.value_or(0));
      if (exchange.operation != "Send") std::swap(ends.first, ends.second);
      if (!exchange.peer) ends = {};
      by_number[{exchange.peer.has_value(), exchange.sequence, ends.first, ends.second}].push_back(
          {member, &exchange, &member.seat->standings[i]});
    }
  }
  std::vector<Dispute> disputes;
  for (const auto& [number, attendees] : by_number) {
    if (auto dispute = dispute_among(table, attendees)) disputes.push_back(std::move(*dispute));
  }
  return disputes;
}

bool is_open(const Dispute& dispute) {
  return std::ranges::any_of(dispute.sides, [](const Side& side) { return std::ranges::any_of(side, is_inside); });
}

std::string call_text(const Exchange& exchange) {
  const std::string payload = payload_text(exchange);
  return exchange.operation + (payload.empty() ? "" : " (" + payload + ")");
}

std::string subject_of(const Dispute& dispute) {
  const Attendee& first = dispute.sides[0].front();
  const char* what = difference(*first.exchange, *dispute.sides[1].front().exchange);
  return fmt::format("the {} of {} #{} on {}", what, first.exchange->peer ? "message" : "collective",
                     first.exchange->sequence, communicator_name(*first.seat));
}

Finding describe(const Roll& roll, const Dispute& dispute) {
  const std::vector<Side>& sides = dispute.sides;
  const bool is_tie = sides[0].size() == sides[1].size();
  Processes culprits;
  Processes through;
  for (const Side& side : sides) {
    for (const Attendee& one : side) {
      if (is_tie || &side != sides.data()) culprits.push_back(one.process);
      if (one.exchange->finished) through.push_back(one.process);
    }
  }
  Finding finding = blame(roll, dump::Kind::collective_mismatch, culprits);
  const auto called = [&](const Side& side) {
    return fmt::format("{} called {}", roll.name(processes_of(side)), call_text(*side.front().exchange));
  };
  const Side& odd = sides[is_tie ? 0 : 1];
  const Side& usual = sides[is_tie ? 1 : 0];
  finding.verdict.summary = fmt::format("Ranks disagree on {}: {}, and {}.{}", subject_of(dispute), called(odd),
                                        called(usual), is_tie ? " It is a tie, so either side may be wrong." : "");
  const auto show = [&](const Side& side, const char* role) {
    finding.sightings.push_back(sighting_of(role, called(side), *side.front().process, side.front().exchange->stack));
  };
  for (std::size_t i = is_tie ? 0 : 1; i < std::min(sides.size(), most_sides); ++i) show(sides[i], "differs");
  if (!is_tie) show(sides[0], "others");
  if (!through.empty())
    finding.verdict.notes = {fmt::format("It has finished on {}, perhaps with wrong data.", roll.name(through))};
  const bool same_call =
      odd.front().exchange->peer || odd.front().exchange->operation == usual.front().exchange->operation;
  finding.verdict.advice = same_call
                               ? "Give the call matching arguments on every rank. If the two places differ, a rank "
                                 "has skipped a call or made an extra one."
                               : "Look for a branch that only some ranks take, and that skips or adds a collective.";
  return finding;
}

Found wrong_shape(const Roll& roll, const Meeting& meeting) {
  const std::vector<Member>& members = meeting.table->members;
  std::map<int, std::vector<Member>> by_size;
  for (const Member& member : members) by_size[member.seat->size.value_or(0)].push_back(member);
  const auto twin = std::ranges::adjacent_find(members, {}, [](const Member& member) { return member.seat->rank; });
  if (by_size.size() == 1 && twin == members.end()) return std::nullopt;
  std::vector<std::vector<Member>> sides;
  sides.reserve(by_size.size());
  for (const auto& [size, side] : by_size) sides.push_back(side);
  if (sides.size() == 1) sides = {{twin[0]}, {twin[1]}};
  std::ranges::stable_sort(sides, std::greater(), &std::vector<Member>::size);
  const bool is_tie = sides[0].size() == sides[1].size();
  Processes culprits = processes_of(sides[1]);
  if (is_tie) std::ranges::copy(processes_of(sides[0]), std::back_inserter(culprits));
  Finding finding = blame(roll, dump::Kind::collective_mismatch, culprits);
  std::vector<std::string> claims;
  for (const auto& side : {sides[1], sides[0]}) {
    const Seat& seat = *side.front().seat;
    claims.push_back(fmt::format("{} gave {} {}", roll.name(processes_of(side)), by_size.size() == 1 ? "rank" : "size",
                                 (by_size.size() == 1 ? seat.rank : seat.size).value_or(0)));
    finding.sightings.push_back(sighting_of("joining", claims.back(), *side.front().process, seat.stack));
  }
  finding.verdict.summary =
      fmt::format("Ranks disagree in {}: {}.{}", meeting_name(roll, meeting), fmt::join(claims, ", and "),
                  is_tie ? " It is a tie, so either side may be wrong." : "");
  finding.verdict.advice = "Every process must give the same size, and a rank of its own.";
  return finding;
}

// A mismatch that has finished everywhere can still leave ranks out of step. It does not kill one or keep it busy.
bool may_follow_from_mismatch(const Meeting& meeting) {
  return std::ranges::none_of(meeting.late, [](const Latecomer& late) {
    return (late.excuse <= Excuse::own_work && !late.process->has_exited) || late.excuse == Excuse::held ||
           !late.process->effort.empty();
  });
}

}  // namespace

Found mismatch(const Evidence& evidence) {
  std::map<const Table*, bool> unexplained;
  for (const Meeting* meeting : evidence.meetings) {
    if (meeting->waiters.front().exchange == nullptr) {
      if (Found finding = wrong_shape(evidence.roll, *meeting)) return finding;
    }
    unexplained[meeting->table] |= may_follow_from_mismatch(*meeting);
  }
  for (const auto& [id, table] : evidence.roll.tables()) {
    if (!unexplained.contains(&table)) continue;
    const std::vector<Dispute> disputes = disputes_at(table);
    if (!disputes.empty() && (unexplained[&table] || std::ranges::any_of(disputes, is_open)))
      return describe(evidence.roll, disputes.front());
  }
  return std::nullopt;
}

std::string harmless_mismatch(const Evidence& evidence) {
  for (const auto& [id, table] : evidence.roll.tables()) {
    const std::vector<Dispute> disputes = disputes_at(table);
    if (!disputes.empty()) return "Besides: " + describe(evidence.roll, disputes.front()).verdict.summary;
  }
  return "";
}

}  // namespace cuhang::diagnose::job
