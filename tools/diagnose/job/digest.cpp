#include "diagnose/job/digest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnose/diagnose.hpp"
#include "diagnose/effort.hpp"
#include "diagnose/exchanges.hpp"
#include "diagnose/failures.hpp"
#include "diagnose/host.hpp"
#include "diagnose/host_waits.hpp"
#include "diagnose/job/standing.hpp"
#include "diagnose/waits.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose::job {
namespace {

using dump::Dump;

// Copies the part of a stack that a report shows.
class Excerpt {
 public:
  Excerpt(const dump::Code& from, dump::Code& to) : from_(from), to_(to) {}

  void move(std::optional<std::size_t>& stack) {
    constexpr std::size_t most_frames = 3;
    if (!stack) return;
    const auto [known, is_new] = stacks_.try_emplace(*stack, to_.stacks.size());
    if (is_new) {
      const dump::Place place = dump::user_place(from_, stack);
      dump::Stack& copy = to_.stacks.emplace_back();
      for (const auto* frames : {&place.native, &place.python}) {
        for (std::size_t i = 0; i < std::min(frames->size(), most_frames); ++i) copy.push_back(keep(*(*frames)[i]));
      }
    }
    stack = known->second;
  }

 private:
  std::size_t keep(const dump::Frame& frame) {
    const auto [known, is_new] = frames_.try_emplace(&frame, to_.frames.size());
    if (!is_new) return known->second;
    to_.frames.push_back(frame);
    if (!frame.module) return known->second;
    const dump::Module& module = from_.modules[*frame.module];
    to_.frames.back().module = std::ranges::find(to_.modules, module) - to_.modules.begin();
    if (to_.frames.back().module == to_.modules.size()) to_.modules.push_back(module);
    return known->second;
  }

  const dump::Code& from_;
  dump::Code& to_;
  std::map<std::size_t, std::size_t> stacks_;
  std::map<const dump::Frame*, std::size_t> frames_;
};

const dump::Operation* culprit_of(const Dump& dump, const dump::Verdict& verdict) {
  return verdict.operations.empty() ? nullptr : dump::find_operation(dump, verdict.operations.front());
}

bool replays_exchanges(const Dump& dump, dump::Position position) {
  return std::ranges::any_of(dump.communicators, [&](const dump::Communicator& communicator) {
    return dump::find_by(communicator.exchanges, &dump::Exchange::position, position) != nullptr;
  });
}

std::optional<StuckWork> stuck_work_of(const Dump& dump, const dump::Verdict& own) {
  const dump::Operation* head = culprit_of(dump, own);
  const bool is_stuck = own.kind == dump::Kind::kernel_stuck || own.kind == dump::Kind::implicit_sync;
  if (!is_stuck || head == nullptr || replays_exchanges(dump, own.operations.front())) return std::nullopt;
  if (head->action == dump::Action::kernel) {
    return StuckWork{"kernel " + dump::short_name(head->name), head->name, is_named_for_communication(head->name),
                     head->stack};
  }
  if (head->action != dump::Action::graph) return std::nullopt;
  const dump::Graph* graph = head->replay ? dump::find_graph(dump, head->replay->graph) : nullptr;
  if (graph == nullptr) return StuckWork{"a graph", "graph", false, head->stack};
  std::string names;
  for (const dump::GraphNode& node : graph->nodes) names += node.name + ' ';
  const std::uint64_t nodes = graph->nodes.size() + graph->unlisted_nodes;
  return StuckWork{"a graph of " + dump::counted(nodes, "node"),
                   fmt::format("graph {}", std::hash<std::string>()(names)), is_named_for_communication(names),
                   head->stack};
}

// Frames inside libraries differ from one look at a waiting thread to the next, so only the user's and Python's count.
std::size_t likeness_of(const Dump& dump, const dump::Thread& thread) {
  std::string text = thread.call ? thread.call->name : "";
  const dump::Stack& stack = thread.stack ? dump.code.stacks[*thread.stack] : dump::Stack();
  const std::vector<dump::Owner> owners = dump::owners(dump.code, stack);
  for (std::size_t i = 0; i < stack.size(); ++i) {
    const dump::Frame& frame = dump.code.frames[stack[i]];
    if (owners[i] != dump::Owner::user && frame.language != dump::Language::python) continue;
    text += frame.symbol + dump::file_name(frame.file) + std::to_string(frame.line != 0 ? frame.line : frame.offset);
  }
  return std::hash<std::string>()(text);
}

std::optional<std::size_t> last_site(const Dump& dump) {
  const dump::Operation* last = nullptr;
  for (const dump::Stream& stream : dump.streams) {
    for (const dump::Operation& operation : stream.operations) {
      if (operation.stack && (last == nullptr || operation.queued_at >= last->queued_at)) last = &operation;
    }
  }
  return last != nullptr ? last->stack : std::nullopt;
}

// A job has many GPUs and many main threads.
std::string said_of_rank(std::string text) {
  for (const std::string_view phrase : {"The GPU", "The main thread"}) {
    if (const std::size_t at = text.find(phrase); at != std::string::npos) text.replace(at, 3, "Its");
  }
  return text;
}

std::string doing_of(const Dump& dump, const Digest& digest) {
  if (dump.process.state == dump::ProcessState::ended) return "";
  if (dump.process.state == dump::ProcessState::stopped) return "It has been stopped by a signal or a debugger.";
  const auto changing = std::ranges::find_if(dump.communicators, is_changing);
  if (changing != dump.communicators.end())
    return fmt::format("It is in {} on {}.", change_name(*changing), communicator_name(*changing));
  const bool says_it = digest.own.state != dump::State::ok && digest.own.state != dump::State::failed;
  const std::string text = said_of_rank(says_it ? digest.own.summary : describe_host(dump));
  return dump.process.exiting ? "It is exiting. " + text : text;
}

void find_last_error(const Dump& dump, Digest& digest) {
  for (const dump::Communicator& communicator : dump.communicators) {
    if (!communicator.error.empty())
      digest.error = fmt::format("A call on {} returned {}.", communicator_name(communicator), communicator.error);
  }
  for (const dump::Failure& failure : dump.failures) {
    if (const auto failed = call_failed(dump, failure))
      digest.error = failed->summary, digest.error_stack = failure.stack;
  }
  if (dump.threads.empty()) return;
  if (const auto& exception = dump.threads.front().exception) {
    const std::string line = exception->message.substr(0, exception->message.find('\n'));
    digest.error = fmt::format("{}{}{} ({}).", exception->type, line.empty() ? "" : ": ", line,
                               exception->unhandled ? "unhandled" : "being handled");
    digest.error_stack = exception->stack;
  }
}

void keep_places(const Dump& dump, Digest& digest) {
  Excerpt excerpt(dump.code, digest.code);
  for (auto* stack : {&digest.own_stack, &digest.main_stack, &digest.error_stack}) excerpt.move(*stack);
  if (digest.stuck_work) excerpt.move(digest.stuck_work->stack);
  for (Seat& seat : digest.seats) {
    excerpt.move(seat.stack);
    for (dump::Exchange& exchange : seat.exchanges) excerpt.move(exchange.stack);
  }
}

}  // namespace

bool is_named_for_communication(std::string name) {
  std::erase(name, '_');
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::any_of(
      std::array{"nccl", "nvshmem", "allreduce", "allgather", "reducescatter", "alltoall", "crossdevice", "deepep"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

Digest digest_of(const Dump& dump) {
  Digest digest{dump.job,           dump.process.pid, dump.process.host, dump.process.name,
                dump.process.state, dump.trigger,     dump.taken_at,     dump.settings.timeout};
  if (dump.recovered_at) digest.recovered_after = *dump.recovered_at - dump.taken_at;
  digest.uses_gpu = !dump.streams.empty() || dump.counts.kernel_launches != 0;
  digest.has_exited = dump.process.state == dump::ProcessState::ended && dump.process.exiting && !dump.crash;
  digest.own = diagnose(dump);
  if (digest.own.failure) digest.own_stack = dump.failures[*digest.own.failure].stack;
  if (const dump::Operation* culprit = culprit_of(dump, digest.own)) digest.own_stack = culprit->stack;
  digest.stuck_work = stuck_work_of(dump, digest.own);
  take_seats(dump, digest);
  if (!dump.threads.empty()) {
    digest.main_stack = dump.threads.front().stack;
    digest.likeness = likeness_of(dump, dump.threads.front());
    digest.waits_for_ranks = waits_for_other_ranks(dump, dump.threads.front());
  }
  if (dump.process.state == dump::ProcessState::ended) digest.main_stack = last_site(dump);
  digest.doing = doing_of(dump, digest);
  digest.effort =
      digest.own.state == dump::State::slow && digest.own.kind == dump::Kind::compiling ? "compiling" : effort_of(dump);
  find_last_error(dump, digest);
  keep_places(dump, digest);
  return digest;
}

}  // namespace cuhang::diagnose::job
