// Follows waits from meeting to meeting.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/exchanges.hpp"
#include "diagnose/job/rules.hpp"

namespace cuhang::diagnose::job {
namespace {

using Path = std::vector<const Meeting*>;  // Each lacks a rank that is in the next.

constexpr std::size_t most_steps = 6;
constexpr std::size_t most_steps_told = 4;

Path next_of(const Meeting& meeting) {
  Path next;
  std::set<const Meeting*> seen;
  for (const Latecomer& late : meeting.late) {
    std::ranges::copy_if(late.held_by, std::back_inserter(next),
                         [&](const Meeting* other) { return !other->waiters.empty() && seen.insert(other).second; });
  }
  return next;
}

// Depth first, without recursion: a ring of sends is as long as the job is large.
Path find_cycle(const std::vector<const Meeting*>& meetings) {
  std::map<const Meeting*, bool> on_path;
  Path path;
  std::vector<Path> untried = {{meetings.rbegin(), meetings.rend()}};
  while (!untried.empty()) {
    if (untried.back().empty()) {
      untried.pop_back();
      if (!path.empty()) on_path[path.back()] = false, path.pop_back();
      continue;
    }
    const Meeting* meeting = untried.back().back();
    untried.back().pop_back();
    const auto [state, is_new] = on_path.try_emplace(meeting, true);
    if (!is_new && state->second) return {std::ranges::find(path, meeting), path.end()};
    if (is_new) path.push_back(meeting), untried.push_back(next_of(*meeting));
  }
  return {};
}

Processes held_in(const Meeting& meeting, const Meeting* other) {
  Processes held;
  for (const Latecomer& late : meeting.late) {
    if (other == nullptr || std::ranges::count(late.held_by, other) != 0) held.push_back(late.process);
  }
  return held;
}

std::string step_text(const Roll& roll, const Meeting& meeting, const Meeting* next) {
  const Attendee& waiter = meeting.waiters.front();
  std::string text =
      fmt::format("{} in {}", who_waits(roll, processes_of(meeting.waiters)), meeting_name(roll, meeting));
  if (waiter.exchange != nullptr && waiter.exchange->peer) return text;
  const Processes awaited = held_in(meeting, next);
  return fmt::format("{} on {}{}", text, communicator_name(*waiter.seat),
                     awaited.empty() ? "" : " for " + roll.name(awaited));
}

std::vector<std::string> steps_along(const Roll& roll, const Path& path, const Meeting* after_last) {
  std::vector<std::string> steps;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (path.size() > most_steps && i == most_steps / 2) {
      steps.push_back(fmt::format("and so on, through {} more", path.size() - most_steps));
      i = path.size() - most_steps / 2;
    }
    steps.push_back(step_text(roll, *path[i], i + 1 < path.size() ? path[i + 1] : after_last));
  }
  return steps;
}

Finding waits_for_itself(const Roll& roll, const Meeting& meeting) {
  Finding finding = blame(roll, dump::Kind::rank_missing, held_in(meeting, &meeting));
  finding.verdict.summary = fmt::format(
      "One process holds several ranks of {}, and waits in {} for one before it has called it for another: {}.",
      communicator_name(*meeting.waiters.front().seat), meeting_name(roll, meeting), finding.verdict.culprit);
  finding.verdict.advice = "Make the calls for all its ranks between one ncclGroupStart and ncclGroupEnd.";
  finding.sightings = {waiting_in(roll, meeting)};
  return finding;
}

bool is_message(const Meeting* meeting) {
  const dump::Exchange* exchange = meeting->waiters.front().exchange;
  return exchange != nullptr && exchange->peer;
}

}  // namespace

Found cycle(const Evidence& evidence) {
  const Roll& roll = evidence.roll;
  const Path path = find_cycle(evidence.meetings);
  if (path.empty()) return std::nullopt;
  if (path.size() == 1) return waits_for_itself(roll, *path.front());
  std::vector<Processes> sides;
  Processes everyone;
  for (std::size_t i = 0; i < path.size(); ++i) {
    sides.push_back(held_in(*path[i], path[(i + 1) % path.size()]));
    everyone.insert(everyone.end(), sides.back().begin(), sides.back().end());
  }
  std::ranges::sort(sides, {}, &Processes::size);
  const bool is_tie = sides[0].size() == sides[1].size();
  const bool crossed = std::ranges::all_of(path, is_message);
  Finding finding = blame(roll, dump::Kind::collective_mismatch, is_tie ? everyone : sides.front());
  dump::Verdict& verdict = finding.verdict;
  verdict.summary =
      fmt::format("{} wait for each other: {}.{}", capitalized(roll.name(everyone)),
                  crossed ? "their sends and receives are crossed" : "they make their calls in different orders",
                  !is_tie   ? fmt::format(" The order on {} is the odd one.", verdict.culprit)
                  : crossed ? ""
                            : " It is a tie, so either order may be wrong.");
  verdict.advice = crossed ? "Let one side send first and the other receive first, or put both calls between "
                             "ncclGroupStart and ncclGroupEnd, as batch_isend_irecv does."
                           : "Make the calls in the same order on every rank, even on different communicators.";
  verdict.chain = steps_along(roll, path, path.front());
  for (std::size_t i = 0; i < std::min(path.size(), most_steps_told); ++i)
    finding.sightings.push_back(waiting_in(roll, *path[i]));
  return finding;
}

// From the meeting that is farthest from it.
std::vector<std::string> chain_to(const Evidence& evidence, const Meeting& end) {
  std::map<const Meeting*, Path> held_up;
  for (const Meeting* meeting : evidence.meetings) {
    for (const Meeting* next : next_of(*meeting)) held_up[next].push_back(meeting);
  }
  std::map<const Meeting*, const Meeting*> toward_end = {{&end, nullptr}};
  Path reached = {&end};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Meeting* earlier : held_up[reached[i]]) {
      if (toward_end.try_emplace(earlier, reached[i]).second) reached.push_back(earlier);
    }
  }
  Path path;
  for (const Meeting* step = reached.back(); step != nullptr; step = toward_end[step]) path.push_back(step);
  return path.size() < 2 ? std::vector<std::string>() : steps_along(evidence.roll, path, nullptr);
}

}  // namespace cuhang::diagnose::job
