#include "diagnose/job/meetings.hpp"

#include <algorithm>

#include "diagnose/diagnose.hpp"
#include "dump/lookup.hpp"

namespace cuhang::diagnose::job {
namespace {

using dump::Exchange;
using dump::Membership;

bool is_send(const Exchange& exchange) { return exchange.operation == "Send"; }

// Exchanges that are numbered together: a communicator's collectives, or its sends to or receives from one peer.
struct Lane {
  std::optional<int> peer;
  bool sends = false;

  [[nodiscard]] bool holds(const Exchange& exchange) const {
    return exchange.peer == peer && (!peer || is_send(exchange) == sends);
  }

  [[nodiscard]] std::uint64_t queued(const Seat& seat) const {
    if (!peer) return seat.collectives;
    const dump::Peer* found = dump::find_by(seat.peers, &dump::Peer::rank, *peer);
    return found == nullptr ? 0 : sends ? found->sends : found->receives;
  }
};

// The listed exchange with that number, or else the last one before it.
std::optional<std::size_t> nearest(const Seat& seat, const Lane& lane, std::uint64_t sequence) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < seat.exchanges.size(); ++i) {
    const Exchange& exchange = seat.exchanges[i];
    if (exchange.sequence > sequence || !lane.holds(exchange)) continue;
    if (!best || exchange.sequence > seat.exchanges[*best].sequence) best = i;
  }
  return best;
}

// All that the process has entered in that communicator.
Hold everything_entered(const Member& member) {
  Hold hold;
  const auto seat = static_cast<std::size_t>(member.seat - member.process->seats.data());
  for (std::size_t i = 0; i < member.seat->standings.size(); ++i) {
    const Standing& standing = member.seat->standings[i];
    if (standing.stage == Stage::entered) hold.parts.push_back({seat, i});
    if (standing.stage == Stage::held && hold.parts.empty()) return standing.hold;
  }
  return hold;
}

bool is_stuck_in_cuda(const Digest& process) {
  const dump::Kind kind = process.own.kind;
  const bool names_own_work = kind >= dump::Kind::gil_deadlock && kind <= dump::Kind::driver_call_stuck;
  return names_own_work && process.own.state != dump::State::slow;
}

}  // namespace

Excuse excuse_of(const Roll& roll, const Digest& process) {
  if (roll.is_gone(process)) return Excuse::gone;
  if (is_stuck_in_cuda(process) && process.host_hold.parts.empty() && (process.waited == 0 || process.stuck_work))
    return Excuse::own_work;
  return process.waits_for_ranks || process.waited != 0 ? Excuse::obliged : Excuse::elsewhere;
}

Meetings::Meetings(const Roll& roll) : roll_(roll) {
  open_meetings(false);
  // A rank that tears down while others wait for it is late, whatever it may itself be waiting for.
  if (meetings_.empty()) open_meetings(true);
  for (auto& [key, meeting] : meetings_) {
    call_roll(key, meeting);
    if (!meeting.waiters.empty()) all_.push_back(&meeting);
  }
}

Meetings::Key Meetings::key_of(const Digest& process, Part part) {
  const Seat& seat = process.seats[part.seat];
  if (!part.exchange) return {seat.id, seat.membership == Membership::joining ? Kind::joining : Kind::leaving};
  const Exchange& exchange = seat.exchanges[*part.exchange];
  if (!exchange.peer) return {seat.id, Kind::collective, exchange.sequence};
  const int own = seat.rank.value_or(0);
  return {seat.id, Kind::message, exchange.sequence, is_send(exchange) ? own : *exchange.peer,
          is_send(exchange) ? *exchange.peer : own};
}

void Meetings::open_meetings(bool teardowns) {
  for (const auto& [id, table] : roll_.tables()) {
    for (const auto& [process, seat] : table.members) {
      if (roll_.is_gone(*process) || table.find(seat->rank.value_or(0))->seat != seat) continue;
      const auto open = [&, &table = table, process = process, seat = seat](auto exchange, double waited) {
        if (waited < patience_of(process->timeout)) return;
        Meeting& meeting =
            meetings_[key_of(*process, {static_cast<std::size_t>(seat - process->seats.data()), exchange})];
        meeting.table = &table;
        meeting.waited = std::max(meeting.waited, waited);
      };
      if (seat->membership == (teardowns ? Membership::leaving : Membership::joining))
        open(std::nullopt, seat->changing_for);
      for (std::size_t i = 0; i < seat->standings.size(); ++i) {
        if (seat->standings[i].stage == Stage::entered) open(i, seat->standings[i].waited);
      }
    }
  }
}

void Meetings::call_roll(const Key& key, Meeting& meeting) const {
  const Table& table = *meeting.table;
  if (key.kind == Kind::message) {
    for (const int rank : {key.sender, key.receiver}) {
      const Member* member = table.find(rank);
      if (member != nullptr) call_member(key, *member, meeting);
      meeting.unknown += member == nullptr ? 1 : 0;
      if (key.sender == key.receiver) break;
    }
    return;
  }
  for (const Member& member : table.members) call_member(key, member, meeting);
  meeting.unknown = table.size - std::min<std::size_t>(table.size, table.members.size());
  if (key.kind == Kind::joining && meeting.unknown != 0) call_outsiders(meeting);
}

void Meetings::call_member(const Key& key, const Member& member, Meeting& meeting) const {
  const Seat& seat = *member.seat;
  Attendee attendee{member};
  const auto arrive = [&] {
    if (roll_.is_gone(*member.process)) return meeting.late.push_back({attendee, Excuse::gone});
    meeting.waiters.push_back(attendee);
  };
  if (key.kind == Kind::joining || key.kind == Kind::leaving) {
    const Membership awaited = key.kind == Kind::joining ? Membership::joining : Membership::leaving;
    if (seat.membership == awaited) return arrive();
    if (seat.membership > awaited) return meeting.through.push_back(member.process);
    return meeting.late.push_back(excuse(attendee, member.process->host_hold));
  }
  const bool sends = seat.rank == key.sender;
  const Lane lane{key.kind == Kind::message ? std::optional(sends ? key.receiver : key.sender) : std::nullopt, sends};
  const auto index = nearest(seat, lane, key.sequence);
  const bool is_listed = index && seat.exchanges[*index].sequence == key.sequence;
  if (is_listed) attendee.exchange = &seat.exchanges[*index], attendee.standing = &seat.standings[*index];
  const bool is_queued = is_listed || lane.queued(seat) >= key.sequence;
  const bool has_left = seat.membership == Membership::left;
  if (!is_queued || (has_left && index && !seat.exchanges[*index].finished))
    return meeting.late.push_back(excuse(attendee, member.process->host_hold));
  // One that is not listed has finished, unless it is far back behind one that has not.
  if (!is_listed && index && !seat.exchanges[*index].finished)
    return meeting.late.push_back(excuse(attendee, everything_entered(member)));
  if (!is_listed || attendee.standing->stage == Stage::finished) return meeting.through.push_back(member.process);
  if (attendee.standing->stage == Stage::entered) return arrive();
  const bool is_held = attendee.standing->stage == Stage::held;
  meeting.late.push_back(excuse(attendee, is_held ? attendee.standing->hold : member.process->host_hold));
}

// A process that has not begun to join shows no sign of the communicator. It can be told by its rank, or by there
// being just as many processes that could fill the empty seats.
void Meetings::call_outsiders(Meeting& meeting) const {
  const Table& table = *meeting.table;
  const std::string& id = table.members.front().seat->id;
  Processes outsiders;
  Processes idle;
  for (const Digest* process : roll_.processes()) {
    const std::vector<int> ranks = roll_.ranks_of({process});
    const bool is_helper = !ranks.empty() && roll_.with_rank(ranks.front()) != process;
    if (is_helper || std::ranges::find(process->seats, id, &Seat::id) != process->seats.end()) continue;
    outsiders.push_back(process);
    if (process->waited == 0) idle.push_back(process);
  }
  const bool by_rank = table.spans_job && roll_.ranks_of(outsiders).size() == outsiders.size();
  const bool all_known = roll_.absent().empty() || table.spans_job;
  if (!by_rank && outsiders.size() != meeting.unknown) outsiders = idle;
  if (!by_rank && (!all_known || outsiders.size() != meeting.unknown)) return;
  for (const Digest* process : outsiders) meeting.late.push_back(excuse({{process}}, process->host_hold));
  meeting.unknown -= std::min(meeting.unknown, outsiders.size());
}

Latecomer Meetings::excuse(const Attendee& attendee, const Hold& hold) const {
  const Digest& process = *attendee.process;
  Latecomer late{attendee, excuse_of(roll_, process)};
  if (late.excuse == Excuse::gone) return late;
  if (hold.own_work) return {attendee, is_stuck_in_cuda(process) ? Excuse::own_work : Excuse::elsewhere};
  for (const Part& part : hold.parts) {
    if (const auto found = meetings_.find(key_of(process, part)); found != meetings_.end())
      late.held_by.push_back(&found->second);
  }
  const bool has_quit = attendee.seat != nullptr && attendee.seat->membership >= Membership::leaving;
  if (has_quit && late.excuse == Excuse::obliged) late.excuse = Excuse::elsewhere;
  if (!late.held_by.empty()) late.excuse = Excuse::held;
  return late;
}

}  // namespace cuhang::diagnose::job
