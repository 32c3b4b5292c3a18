#include "diagnose/job/judge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/job/rules.hpp"

namespace cuhang::diagnose::job {
namespace {

using dump::Kind;
using dump::State;

Processes those_that(const Roll& roll, auto test) {
  Processes found;
  std::ranges::copy_if(roll.processes(), std::back_inserter(found), [&](const Digest* one) { return test(*one); });
  return found;
}

Found fault(const Evidence& evidence) {
  const Processes faulted =
      those_that(evidence.roll, [](const Digest& one) { return one.own.kind == Kind::gpu_fault; });
  if (faulted.empty()) return std::nullopt;
  Finding finding = own_verdict(evidence.roll, faulted);
  if (!evidence.meetings.empty()) finding.sightings.push_back(waiting_in(evidence.roll, *evidence.meetings.front()));
  return finding;
}

template <Excuse excuse>
Found late(const Evidence& evidence) {
  return late_rank(evidence, excuse);
}

// A rank that merely followed the others into a dump is idle because they are stuck, so it comes last.
// A stream that waits for an event or a value from outside may well be waiting for another process's stuck work.
Found any_own_verdict(const Evidence& evidence) {
  Processes troubled = those_that(evidence.roll, [](const Digest& one) { return one.own.state != State::ok; });
  if (troubled.empty()) return std::nullopt;
  const bool work_is_stuck =
      std::ranges::any_of(troubled, [](const Digest* one) { return one->stuck_work.has_value(); });
  std::ranges::stable_sort(troubled, {}, [&](const Digest* one) {
    return std::tuple(one->own.kind == Kind::host_stall && one->trigger == dump::Trigger::peer,
                      work_is_stuck && one->own.kind == Kind::stream_wait, one->own.kind, one->waits_for_ranks);
  });
  return own_verdict(evidence.roll, troubled);
}

Finding first_finding(const Evidence& evidence) {
  for (const auto rule :
       {fault, mismatch, late<Excuse::gone>, same_kernel, late<Excuse::own_work>, late<Excuse::elsewhere>, cycle,
        late<Excuse::obliged>, gone_just_after, ended_inside, rank_without_dump, collective_stuck, any_own_verdict}) {
    if (Found finding = rule(evidence)) return std::move(*finding);
  }
  return {{Kind::healthy, State::ok, "", "No rank that left a dump is stuck in CUDA, or waits for another."}};
}

// Those that neither the meeting nor a chain accounts for.
std::string other_waiters(const Evidence& evidence, const Finding& finding) {
  if (finding.meeting == nullptr || !finding.verdict.chain.empty()) return "";
  const Processes shown = processes_of(finding.meeting->waiters);
  const std::set<const Digest*> known(shown.begin(), shown.end());
  const auto is_new = [&](const Meeting* meeting) { return !known.contains(meeting->waiters.front().process); };
  const auto other = std::ranges::find_if(evidence.meetings, is_new);
  if (other == evidence.meetings.end()) return "";
  return fmt::format("Meanwhile {} in {}.", who_waits(evidence.roll, processes_of((*other)->waiters)),
                     meeting_name(evidence.roll, **other));
}

std::vector<std::string> notes_on_others(const Evidence& evidence, const Finding& finding) {
  const std::set<const Digest*> blamed(finding.culprits.begin(), finding.culprits.end());
  std::set<const Digest*> late;
  for (const Meeting* meeting : evidence.meetings) {
    for (const Latecomer& one : meeting->late) {
      if (one.excuse != Excuse::held) late.insert(one.process);
    }
  }
  std::vector<std::string> notes = {other_waiters(evidence, finding)};
  const auto note = [&](const char* lead, auto test) {
    const Processes found =
        those_that(evidence.roll, [&](const Digest& one) { return !blamed.contains(&one) && test(one); });
    if (!found.empty()) notes.push_back(fmt::format("{}: {}.", lead, evidence.roll.name(found)));
  };
  note("Also late", [&](const Digest& one) { return late.contains(&one); });
  note("No longer running", [](const Digest& one) { return one.state == dump::ProcessState::ended; });
  if (finding.verdict.kind != Kind::rank_missing)
    note("Also in a kernel or graph that does not finish",
         [](const Digest& one) { return one.stuck_work.has_value(); });
  note("Held by a wait for an event or a value from outside",
       [](const Digest& one) { return one.own.kind == Kind::stream_wait; });
  if (finding.verdict.kind != Kind::collective_mismatch) notes.push_back(harmless_mismatch(evidence));
  std::erase(notes, "");
  return notes;
}

// Each duration is by one process's own clock.
void settle_state(const Evidence& evidence, dump::Verdict& verdict) {
  if (verdict.state == State::ok || verdict.state == State::failed) return;
  for (const Meeting* meeting : evidence.meetings) verdict.stuck_for = std::max(verdict.stuck_for, meeting->waited);
  const Processes stalled =
      those_that(evidence.roll, [](const Digest& one) { return one.trigger == dump::Trigger::stall; });
  const auto recovered = [](const Digest* one) { return one->recovered_after.has_value(); };
  if (stalled.empty() || !std::ranges::all_of(stalled, recovered)) return;
  verdict.state = State::recovered;
  for (const Digest* one : stalled) verdict.stuck_for = std::max(verdict.stuck_for, one->own.stuck_for);
}

// A helper process has inherited its rank, and does not stand for it unless it is to blame.
void add_member(dump::Lookalikes& group, const Roll& roll, const Digest& process, std::size_t number) {
  const std::vector<int> ranks = roll.ranks_of({&process});
  if (ranks.empty()) group.members.push_back({std::nullopt, process.pid, process.host, number});
  for (const int rank : ranks) {
    if (group.blamed || roll.with_rank(rank) == &process)
      group.members.push_back({rank, process.pid, process.host, number});
  }
}

std::vector<dump::Lookalikes> group_stacks(const Roll& roll, const Processes& culprits,
                                           std::span<const Digest* const> digests) {
  std::map<const Digest*, std::size_t> numbers;
  for (std::size_t i = 0; i < digests.size(); ++i) numbers[digests[i]] = i;
  const std::set<const Digest*> blamed(culprits.begin(), culprits.end());
  std::vector<dump::Lookalikes> groups;
  for (const bool guilty : {true, false}) {
    for (const Processes& group :
         lookalikes(those_that(roll, [&](const Digest& one) { return blamed.contains(&one) == guilty; }))) {
      groups.push_back({roll.name(group), numbers[group.front()], guilty});
      for (const Digest* one : group) add_member(groups.back(), roll, *one, numbers[one]);
    }
  }
  return groups;
}

}  // namespace

dump::JobVerdict judge(std::span<const Digest* const> digests) {
  const Roll roll(digests);
  const Meetings meetings(roll);
  const Evidence evidence{roll, meetings.all()};
  Finding finding = first_finding(evidence);
  dump::Verdict& verdict = finding.verdict;
  if (finding.meeting != nullptr) verdict.chain = chain_to(evidence, *finding.meeting);
  std::ranges::copy(notes_on_others(evidence, finding), std::back_inserter(verdict.notes));
  settle_state(evidence, verdict);

  const Digest& first = *roll.processes().front();
  dump::JobVerdict result{verdict,           first.job.value_or(dump::Job()),
                          first.program,     roll.processes().size(),
                          finding.sightings, group_stacks(roll, finding.culprits, digests),
                          roll.absent()};
  result.job.rank.reset();
  if (!roll.absent().empty())
    result.gaps.push_back(fmt::format("There is no dump of {}.", numbered("rank", roll.absent())));
  return result;
}

}  // namespace cuhang::diagnose::job
