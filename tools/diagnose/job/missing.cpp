// The rules that find where the waits end: at a rank that is in no meeting, or at a meeting that lacks nobody.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/exchanges.hpp"
#include "diagnose/job/rules.hpp"

namespace cuhang::diagnose::job {
namespace {

Finding at_meeting(const Roll& roll, Finding finding, const Meeting& meeting) {
  finding.meeting = &meeting;
  finding.sightings.push_back(waiting_in(roll, meeting));
  return finding;
}

std::string shortfall_of(const Roll& roll, const Meeting& meeting, const Latecomer& late) {
  const std::string name = meeting_name(roll, meeting);
  const std::string waiters = who_waits(roll, processes_of(meeting.waiters));
  const dump::Exchange* awaited = meeting.waiters.front().exchange;
  const Stage stage = late.standing != nullptr ? late.standing->stage : Stage::finished;
  const char* verb = stage == Stage::entered   ? "not finished"
                     : stage == Stage::grouped ? "not ended the group that holds"
                     : stage == Stage::held    ? "queued but not started"
                                               : "not reached";
  if (awaited == nullptr || !awaited->peer) return fmt::format("{} {}, in which {}", verb, name, waiters);
  return fmt::format("{} the {} for which {} in {}", verb, awaited->operation == "Send" ? "Recv" : "Send", waiters,
                     exchange_name(*awaited));
}

// In the launcher's numbers where those can be told, and else in the communicator's.
std::pair<std::vector<int>, bool> vacancies(const Roll& roll, const Meeting& meeting) {
  const Table& table = *meeting.table;
  const dump::Exchange* exchange = meeting.waiters.front().exchange;
  std::vector<int> ranks;
  if (exchange != nullptr && exchange->peer) ranks = {*exchange->peer};
  for (int rank = 0; rank < table.size && (exchange == nullptr || !exchange->peer); ++rank) {
    if (table.find(rank) == nullptr) ranks.push_back(rank);
  }
  if (table.spans_job) return {ranks, true};
  const bool must_be_those = roll.absent().size() == ranks.size();
  return {must_be_those ? roll.absent() : ranks, must_be_those};
}

// Whether a rank that has not arrived is itself in a meeting.
bool leads_further(const Meeting& meeting) { return !meeting.late.empty(); }

std::vector<std::string> doubts_about(const Roll& roll, const Meeting& meeting) {
  std::vector<std::string> notes;
  Processes doubtful;
  for (const Attendee& waiter : meeting.waiters) {
    if (waiter.standing != nullptr && waiter.standing->doubtful) doubtful.push_back(waiter.process);
    if (!waiter.seat->error.empty() && notes.empty())
      notes.push_back(fmt::format("On {} a call returned {}.", roll.name({waiter.process}), waiter.seat->error));
  }
  if (!doubtful.empty()) {
    notes.push_back(fmt::format("On {} no marker tells it from the work just before it, which may be what is stuck.",
                                roll.name(doubtful)));
  }
  const dump::Exchange* exchange = meeting.waiters.front().exchange;
  if (exchange != nullptr && exchange->replayed)
    notes.emplace_back(
        "It is replayed in a graph, so any other kernel or collective of that graph may be what is stuck.");
  return notes;
}

}  // namespace

Found late_rank(const Evidence& evidence, Excuse excuse) {
  std::set<const Digest*> seen;
  Processes late;
  const Meeting* largest = nullptr;
  const Latecomer* example = nullptr;
  for (const Meeting* meeting : evidence.meetings) {
    for (const Latecomer& one : meeting->late) {
      if (one.excuse != excuse) continue;
      if (seen.insert(one.process).second) late.push_back(one.process);
      if (largest == nullptr || meeting->waiters.size() > largest->waiters.size()) largest = meeting, example = &one;
    }
  }
  if (largest == nullptr) return std::nullopt;
  const Roll& roll = evidence.roll;
  if (excuse != Excuse::own_work)
    return at_meeting(roll, missing_ranks(roll, late, shortfall_of(roll, *largest, *example)), *largest);
  std::iter_swap(late.begin(), std::ranges::find(late, example->process));
  Finding finding = own_verdict(roll, late);
  finding.verdict.summary += fmt::format(" That rank has {}.", shortfall_of(roll, *largest, *example));
  return at_meeting(roll, std::move(finding), *largest);
}

// A rank is through before all that it has sent has left its host.
Found gone_just_after(const Evidence& evidence) {
  const Roll& roll = evidence.roll;
  for (const Meeting* meeting : evidence.meetings) {
    Processes gone = meeting->through;
    std::erase_if(gone, [&](const Digest* one) { return !roll.is_gone(*one); });
    if (gone.empty() || meeting->waiters.front().exchange == nullptr) continue;
    const std::string shortfall =
        fmt::format("got through {}, in which {} for the rest of the data", meeting_name(roll, *meeting),
                    who_waits(roll, processes_of(meeting->waiters)));
    return at_meeting(roll, missing_ranks(roll, gone, shortfall), *meeting);
  }
  return std::nullopt;
}

// One that died after a long wait is suspected only now that nothing else explains why the living wait.
Found ended_inside(const Evidence& evidence) {
  for (const Meeting* meeting : evidence.meetings) {
    Processes dead = processes_of(meeting->waiters);
    const auto living = std::erase_if(dead, [](const Digest* one) { return one->state != dump::ProcessState::ended; });
    if (dead.empty() || living == 0 || leads_further(*meeting)) continue;
    const std::string shortfall = fmt::format("not finished {}", meeting_name(evidence.roll, *meeting));
    Finding finding = missing_ranks(evidence.roll, dead, shortfall);
    finding.verdict.notes = {"It had already waited for long when it died, so its death may not be the first cause."};
    return at_meeting(evidence.roll, std::move(finding), *meeting);
  }
  return std::nullopt;
}

Found rank_without_dump(const Evidence& evidence) {
  const Roll& roll = evidence.roll;
  const Meeting* best = nullptr;
  const auto worth = [](const Meeting* meeting) {
    return std::tuple(!leads_further(*meeting), meeting->table->spans_job, meeting->waiters.size());
  };
  for (const Meeting* meeting : evidence.meetings) {
    if (meeting->unknown != 0 && (best == nullptr || worth(meeting) > worth(best))) best = meeting;
  }
  if (best == nullptr) return std::nullopt;
  const auto [ranks, of_job] = vacancies(roll, *best);
  const std::string name =
      numbered("rank", ranks) + (of_job ? "" : " of " + communicator_name(*best->waiters.front().seat));
  const bool are_many = ranks.size() > 1;
  Finding finding{{dump::Kind::rank_missing, dump::State::stuck, name}};
  if (of_job) finding.verdict.ranks = ranks;
  finding.verdict.summary = fmt::format(
      "{} in {}. {} left no dump, and no rank that left one is to blame. {} may have died or never got there, but a "
      "missing dump does not prove that.",
      capitalized(who_waits(roll, processes_of(best->waiters))), meeting_name(roll, *best), capitalized(name),
      are_many ? "Some of those" : "It");
  finding.verdict.advice = fmt::format(
      "Look at {}. Dumps from other hosts take up to 90 s to appear, and only in a CUHANG_DIR that the hosts share.",
      are_many ? "their logs and hosts" : "its log and its host");
  return at_meeting(roll, std::move(finding), *best);
}

Found collective_stuck(const Evidence& evidence) {
  const Roll& roll = evidence.roll;
  const Meeting* best = nullptr;
  for (const Meeting* meeting : evidence.meetings) {
    if (!leads_further(*meeting) && (best == nullptr || meeting->waiters.size() > best->waiters.size())) best = meeting;
  }
  if (best == nullptr) return std::nullopt;
  const std::string name = meeting_name(roll, *best);
  const dump::Exchange* exchange = best->waiters.front().exchange;
  Finding finding{
      {dump::Kind::collective_stuck, dump::State::stuck, exchange != nullptr ? exchange_name(*exchange) : name}};
  const std::string where = best->through.empty() ? "" : " on " + roll.name(processes_of(best->waiters));
  finding.verdict.summary = fmt::format("{} entered {}{}, and it is not finishing{}.",
                                        exchange != nullptr && exchange->peer ? "Both ranks have" : "Every rank has",
                                        name, exchange != nullptr ? " with matching arguments" : "", where);
  if (!best->through.empty())
    finding.verdict.summary += fmt::format(" It has finished on {}.", roll.name(best->through));
  finding.verdict.notes = doubts_about(roll, *best);
  finding.verdict.advice =
      "Suspect the network or a GPU: look for Xid and link errors in each host's dmesg, and run with NCCL_DEBUG=INFO.";
  return at_meeting(roll, std::move(finding), *best);
}

}  // namespace cuhang::diagnose::job
