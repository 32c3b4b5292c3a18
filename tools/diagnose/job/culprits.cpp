#include <fmt/format.h>

#include <algorithm>

#include "diagnose/exchanges.hpp"
#include "diagnose/job/rules.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose::job {
namespace {

constexpr std::size_t most_sightings = 3;

// "rank 1 (pid 4121 on node7)", "ranks 4-7 (on node2)".
std::string whereabouts(const Roll& roll, const Processes& processes) {
  const Digest& first = *processes.front();
  std::string place = first.host.empty() ? "" : "on " + first.host;
  if (!std::ranges::all_of(processes, [&](const Digest* other) { return other->host == first.host; })) place.clear();
  if (processes.size() == 1 && !roll.ranks_of(processes).empty())
    place = fmt::format("pid {}{}{}", first.pid, place.empty() ? "" : " ", place);
  return roll.name(processes) + (place.empty() ? "" : " (" + place + ")");
}

std::string instead_text(const Digest& process) {
  if (process.own.kind == dump::Kind::crash) return process.own.summary;
  if (process.state == dump::ProcessState::ended)
    return process.has_exited ? "Its process has exited." : "Its process has died.";
  return process.effort.empty() ? process.doing : fmt::format("It is {}.", process.effort);
}

std::string advice_for(const Digest& process) {
  if (process.has_exited)
    return "Its log may say why it ended early. If it ended well, it made fewer calls than the others.";
  if (process.state == dump::ProcessState::ended)
    return "Look for the cause at the end of its log. If there is none, look in dmesg for the out-of-memory killer.";
  if (process.state == dump::ProcessState::stopped) return fmt::format("Let it go on with: kill -CONT {}", process.pid);
  if (!process.error.empty())
    return "If that error is the cause, fix it, and let a rank that fails exit without waiting for the others.";
  const bool has_quit =
      std::ranges::any_of(process.seats, [](const Seat& seat) { return seat.membership == dump::Membership::leaving; });
  if (has_quit) return "Find out why it ended early: every rank must make the same calls before any tears down.";
  return process.own.kind == dump::Kind::host_stall && !process.own.advice.empty()
             ? process.own.advice + " Or look for a branch or a loop count that differs between ranks."
             : "Every rank must make the same calls. Look for a branch or a loop count that differs between ranks.";
}

}  // namespace

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::vector<Processes> lookalikes(const Processes& processes) {
  std::vector<Processes> groups;
  std::map<std::tuple<dump::ProcessState, bool, std::size_t>, std::size_t> numbers;
  for (const Digest* process : processes) {
    const auto [found, is_new] =
        numbers.try_emplace({process->state, process->has_exited, process->likeness}, groups.size());
    (is_new ? groups.emplace_back() : groups[found->second]).push_back(process);
  }
  std::ranges::stable_sort(groups, {}, &Processes::size);
  return groups;
}

dump::Sighting sighting_of(const std::string& role, const std::string& text, const Digest& process,
                           std::optional<std::size_t> stack) {
  return {role, text, process.code, stack};
}

Finding blame(const Roll& roll, dump::Kind kind, const Processes& culprits) {
  Finding finding{{kind, dump::State::stuck, roll.name(culprits)}, culprits};
  finding.verdict.ranks = roll.ranks_of(culprits);
  return finding;
}

Finding own_verdict(const Roll& roll, const Processes& processes) {
  const Digest& first = *processes.front();
  Processes alike = processes;
  std::erase_if(alike, [&](const Digest* other) {
    return other->own.kind != first.own.kind || other->own.culprit != first.own.culprit;
  });
  Finding finding = blame(roll, first.own.kind, alike);
  dump::Verdict& verdict = finding.verdict;
  verdict.state = first.own.state;
  verdict.summary = fmt::format("On {}: {}", verdict.culprit, first.own.summary);
  if (!first.own.culprit.empty()) verdict.culprit = fmt::format("{} on {}", first.own.culprit, verdict.culprit);
  verdict.stuck_for = first.own.stuck_for;
  verdict.notes = first.own.notes;
  verdict.advice = first.own.advice;
  const std::string text = whereabouts(roll, alike) + (first.own_stack ? ", which queued it" : "");
  finding.sightings = {sighting_of("culprit", text, first, first.own_stack ? first.own_stack : first.main_stack)};
  return finding;
}

Finding missing_ranks(const Roll& roll, const Processes& late, const std::string& shortfall) {
  Finding finding = blame(roll, dump::Kind::rank_missing, late);
  dump::Verdict& verdict = finding.verdict;
  const auto works = [](const Digest* process) { return !process->effort.empty(); };
  if (std::ranges::all_of(late, works)) verdict.state = dump::State::slow;
  std::vector<Processes> groups = lookalikes(late);
  std::ranges::stable_sort(groups, {}, [&](const Processes& group) {
    return std::tuple(works(group.front()), group.front()->has_exited, group.front()->error.empty());
  });
  const Digest& first = *groups.front().front();
  const std::string instead = instead_text(first);
  const std::string example = late.size() == 1 || instead.empty() ? "" : " " + capitalized(roll.name({&first})) + ":";
  verdict.summary =
      fmt::format("{} {} {}.{}{}{}", capitalized(verdict.culprit), is_plural(verdict.culprit) ? "have" : "has",
                  shortfall, example, instead.empty() ? "" : " ", instead);
  if (!first.error.empty()) verdict.summary += " Its last error: " + first.error;
  if (verdict.state == dump::State::stuck) verdict.advice = advice_for(first);
  groups.resize(std::min(groups.size(), most_sightings));
  for (const Processes& group : groups) {
    const Digest& one = *group.front();
    std::string more = &one == &first ? "" : ". " + instead_text(one);
    if (one.state == dump::ProcessState::ended && one.main_stack)
      more += more.empty() ? ", which last queued work" : " It last queued work";
    finding.sightings.push_back(sighting_of("missing", whereabouts(roll, group) + more, one, one.main_stack));
    if (one.error_stack)
      finding.sightings.push_back(sighting_of("error", &one == &first ? "raised" : one.error, one, one.error_stack));
  }
  return finding;
}

std::string meeting_name(const Roll& roll, const Meeting& meeting) {
  const Attendee& waiter = meeting.waiters.front();
  if (waiter.exchange == nullptr) return change_name(*waiter.seat);
  const dump::Exchange& exchange = *waiter.exchange;
  if (!exchange.peer) return exchange_name(exchange);
  const Member* peer = meeting.table->find(*exchange.peer);
  const std::string who = peer != nullptr
                              ? roll.name({peer->process})
                              : fmt::format("{}rank {}", meeting.table->spans_job ? "" : "its ", *exchange.peer);
  return fmt::format("{} {} {}", exchange_name(exchange), exchange.operation == "Send" ? "to" : "from", who);
}

std::string who_waits(const Roll& roll, const Processes& waiters) {
  const std::string name = roll.name(waiters);
  return name + (is_plural(name) ? " wait" : " waits");
}

dump::Sighting waiting_in(const Roll& roll, const Meeting& meeting) {
  const Attendee& waiter = meeting.waiters.front();
  const std::string payload = waiter.exchange != nullptr ? payload_text(*waiter.exchange) : "";
  const bool replayed = waiter.exchange != nullptr && waiter.exchange->replayed;
  const std::string text = fmt::format("{} in {}{}{} on {}, for {}", roll.name(processes_of(meeting.waiters)),
                                       replayed ? "a graph with " : "", meeting_name(roll, meeting),
                                       payload.empty() ? "" : " (" + payload + ")", communicator_name(*waiter.seat),
                                       dump::duration_text(meeting.waited));
  return sighting_of("waiting", text, *waiter.process,
                     waiter.exchange != nullptr ? waiter.exchange->stack : waiter.seat->stack);
}

}  // namespace cuhang::diagnose::job
