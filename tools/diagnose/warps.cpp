#include "diagnose/warps.hpp"

#include <fmt/format.h>

#include <set>

#include "diagnose/notes.hpp"
#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Activity;
using dump::count_text;
using dump::Dump;
using dump::Kind;
using dump::Origin;
using dump::RunningKernel;
using dump::Verdict;
using dump::WarpGroup;

struct Cause {
  std::string sentence;
  std::string advice = {};
};

// As the installer, conda and pip lay them out.
bool is_toolkit_header(std::string_view path) {
  return std::ranges::any_of(std::array{"-linux/include/", "/usr/local/cuda", "/site-packages/nvidia/"},
                             [&](const char* part) { return path.find(part) != std::string_view::npos; });
}

// The user's innermost line, and the kernel's own if that is another.
std::string where(const Dump& dump, const WarpGroup& group) {
  if (!group.stack || dump.code.stacks[*group.stack].empty()) return "an unknown place";
  const dump::Stack& stack = dump.code.stacks[*group.stack];
  if (const dump::Frame& only = dump.code.frames[stack.front()]; stack.size() == 1 && only.line == 0)
    return fmt::format("offset {:#x}", only.offset);
  const auto own = std::find_if_not(stack.begin(), stack.end() - 1,
                                    [&](std::size_t frame) { return is_toolkit_header(dump.code.frames[frame].file); });
  const std::string inner = dump::place_text(dump.code.frames[*own]);
  const std::string outer = dump::place_text(dump.code.frames[stack.back()]);
  const std::string callee = own == stack.begin() ? "" : dump::bare_name(dump.code.frames[own[-1]].symbol);
  return inner + (callee.empty() ? "" : " in " + callee) + (inner == outer ? "" : " (from " + outer + ")");
}

// No block has made room for another, and there is no room to spare.
bool keeps_blocks_out(const Dump& dump, const RunningKernel& kernel, const std::vector<Origin>& origins) {
  const auto* launch =
      origins.empty() || !origins.front().operation->launch ? nullptr : &*origins.front().operation->launch;
  const std::uint64_t fit = launch != nullptr ? launch->blocks_that_fit.value_or(0) : 0;
  std::uint64_t polling_warps = 0;
  for (const WarpGroup& group : kernel.groups) polling_warps += group.activity == Activity::poll ? group.warps : 0;
  return polling_warps >= kernel.resident_blocks && kernel.first_blocks &&
         kernel.resident_blocks < dump::volume(kernel.launch.grid) &&
         kernel.resident_blocks >= std::max<std::uint64_t>(fit, dump.inside->multiprocessors) * 3 / 4;
}

Cause polling(const Dump& dump, const RunningKernel& kernel, const WarpGroup& group) {
  if (!keeps_blocks_out(dump, kernel, dump::origins_of(dump, kernel))) {
    return {fmt::format("It spins at {}, in a loop that polls memory.", where(dump, group)),
            "Find who should change that memory, and whether they can run while this kernel does."};
  }
  return {fmt::format("Its {} resident blocks spin at {}, in a loop that polls memory, and the other {} cannot start "
                      "until some of them end.",
                      count_text(kernel.resident_blocks), where(dump, group),
                      count_text(dump::volume(kernel.launch.grid) - kernel.resident_blocks)),
          fmt::format("If blocks wait for each other, as in a grid-wide barrier, launch at most {}. "
                      "cudaLaunchCooperativeKernel refuses a grid that does not fit.",
                      count_text(kernel.resident_blocks))};
}

bool is_held(const WarpGroup& group) { return group.activity == Activity::barrier && !group.moved; }

Cause at_barriers(const Dump& dump, const RunningKernel& kernel) {
  constexpr std::size_t most_named = 3;
  if (kernel.groups.empty() || !std::ranges::all_of(kernel.groups, is_held)) return {};
  std::vector<std::string> counts;
  for (const WarpGroup& group : std::span(kernel.groups).first(std::min(kernel.groups.size(), most_named)))
    counts.push_back(fmt::format("{} at {}", count_text(group.warps), where(dump, group)));
  return {fmt::format("Every warp waits at a barrier: {}{}.", fmt::join(counts, ", "),
                      kernel.groups.size() > most_named ? ", ..." : ""),
          "Make all threads that a barrier expects reach that same barrier. Look at the conditions around each, and at "
          "its number and thread count."};
}

Cause beside_barrier(const Dump& dump, const WarpGroup& held, const WarpGroup& others) {
  return {fmt::format("Some warps wait at a barrier at {}. Others are at {}, and nothing shows whether those go on.",
                      where(dump, held), where(dump, others)),
          "Find what keeps the others from that barrier: another barrier, or a condition that never changes."};
}

Cause cause_of(const Dump& dump, const RunningKernel& kernel) {
  if (kernel.blocks_changed) return {"Some of its blocks ended between looks, so it may only be slow."};
  const WarpGroup* loops = dump::find_group(kernel, Activity::loop);
  if (const WarpGroup* polls = dump::find_group(kernel, Activity::poll)) {
    Cause cause = polling(dump, kernel, *polls);
    if (loops != nullptr && (loops->moved || kernel.looks == 1))
      cause.sentence += fmt::format(" Other warps are in a loop at {}.", where(dump, *loops));
    return cause;
  }
  if (loops == nullptr) return at_barriers(dump, kernel);
  const WarpGroup& telling = *dump::telling_group(kernel);
  // Warps that were not seen to go round their loop may be held by a barrier, like the others.
  if (const auto held = std::ranges::find_if(kernel.groups, is_held); held != kernel.groups.end() && !telling.moved)
    return beside_barrier(dump, *held, telling);
  return {fmt::format("It is in a loop at {}.", where(dump, telling)), "Check what should end that loop."};
}

// "Kernel rendezvous, node 41 of 81 in its graph,".
std::string title(const RunningKernel& kernel, const std::vector<Origin>& origins) {
  const bool is_node = !origins.empty() && origins.front().graph != nullptr;
  return fmt::format("Kernel {}{}", dump::short_name(kernel.name),
                     is_node ? fmt::format(", {} in its graph,", dump::nodes_text(origins.front())) : "");
}

void add_cause(const Dump& dump, const RunningKernel& kernel, Verdict& verdict) {
  const Cause cause = cause_of(dump, kernel);
  if (!cause.sentence.empty()) verdict.summary += " " + cause.sentence;
  if (verdict.advice.empty()) verdict.advice = cause.advice;
  // The blocks that are resident are known now.
  std::erase_if(verdict.notes, is_about_blocks_that_fit);
}

Verdict fault(const Dump& dump, const Verdict& from_host) {
  Verdict verdict{Kind::gpu_fault, dump::State::failed};
  for (const RunningKernel& kernel : dump.inside->kernels) {
    const WarpGroup* group = dump::find_group(kernel, Activity::fault);
    if (group == nullptr) continue;
    const std::vector<Origin> origins = dump::origins_of(dump, kernel);
    std::set<std::optional<std::size_t>> sites;
    for (const Origin& origin : origins) {
      if (sites.insert(origin.operation->stack).second) verdict.operations.push_back(origin.position);
    }
    verdict.culprit = dump::short_name(kernel.name);
    verdict.summary =
        fmt::format("{} has faulted at {}: {}.", title(kernel, origins), where(dump, *group), dump.inside->fault);
    return verdict;
  }
  if (from_host.kind == Kind::gpu_fault) return from_host;
  verdict.summary = fmt::format("A kernel has faulted: {}. The core does not say which.", dump.inside->fault);
  return verdict;
}

// With no stall to go by. Whoever took a core thought it worth ending the program for.
Verdict from_warps_alone(const Dump& dump, Verdict verdict) {
  const bool is_core = dump.inside->approach == dump::Approach::core;
  for (const RunningKernel& kernel : dump.inside->kernels) {
    if (!is_core && (kernel.looks < 3 || kernel.blocks_changed)) continue;
    const std::vector<Origin> origins = dump::origins_of(dump, kernel);
    verdict = {Kind::kernel_stuck, dump::State::stuck, dump::short_name(kernel.name),
               fmt::format("{} was running {}.", title(kernel, origins),
                           is_core ? "when the core was taken" : "at every look, with the same blocks")};
    for (const Origin& origin : origins) verdict.operations.push_back(origin.position);
    if (dump.inside->kernels.size() > 1)
      verdict.notes.emplace_back("Other kernels were running too, and nothing shows which one is waited for.");
    add_cause(dump, kernel, verdict);
    return verdict;
  }
  if (is_core && !dump.process.recorded) verdict.summary = "No kernel was running when the core was taken.";
  return verdict;
}

// Of a graph, or of several operations that no marker tells apart, the warps show which kernel it is.
Verdict stuck_kernel(const Dump& dump, Verdict verdict) {
  const RunningKernel* first = nullptr;
  std::vector<Origin> blamed;
  std::vector<std::string> names;
  for (const RunningKernel& kernel : dump.inside->kernels) {
    std::vector<Origin> origins = dump::origins_of(dump, kernel);
    std::erase_if(origins,
                  [&](const Origin& origin) { return std::ranges::count(verdict.operations, origin.position) == 0; });
    const std::string name = dump::short_name(kernel.name);
    if (origins.empty() && !(verdict.operations.empty() && name == verdict.culprit)) continue;
    if (first == nullptr) first = &kernel, blamed = origins;
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (first == nullptr) return verdict;
  if (names.size() > 1) {
    verdict.culprit = fmt::format("{}", fmt::join(names, " or "));
    verdict.summary += fmt::format(" The kernels that are running are {}.", fmt::join(names, ", "));
    return verdict;
  }
  if (!blamed.empty() && (blamed.front().graph != nullptr || verdict.operations.size() > 1)) {
    verdict.culprit = names.front();
    verdict.summary = title(*first, blamed) + " is not finishing.";
    verdict.operations.clear();
    for (const Origin& origin : blamed) verdict.operations.push_back(origin.position);
  }
  add_cause(dump, *first, verdict);
  return verdict;
}

bool is_launch(const Dump& dump, dump::Position position) {
  const dump::Operation* operation = dump::find_operation(dump, position);
  return operation != nullptr && (operation->action == Action::kernel || operation->action == Action::graph) &&
         operation->progress != dump::Progress::waiting;
}

bool waits_for_room(const Dump& dump, const dump::Call& call) {
  if (call.action < Action::kernel || dump.taken_at - call.began_at < 0.1) return false;
  if (call.action == Action::kernel || call.action == Action::graph) return !launches_block(dump);
  return full_stream_of(dump, call) != nullptr;
}

bool is_seen_launching(const Dump& dump, const dump::Thread& thread) {
  const auto launches = [&](std::size_t frame) {
    const std::string& symbol = dump.code.frames[frame].symbol;
    return symbol.starts_with("cuLaunchKernel") || symbol.starts_with("cuGraphLaunch") ||
           symbol.starts_with("cudaLaunchKernel") || symbol.starts_with("__cudaLaunchKernel");
  };
  return thread.stack && !launches_block(dump) && std::ranges::any_of(dump.code.stacks[*thread.stack], launches);
}

}  // namespace

Verdict with_warps(const Dump& dump, Verdict verdict) {
  if (!dump.inside) return verdict;
  if (!dump.inside->fault.empty()) return fault(dump, verdict);
  const bool is_unexplained = verdict.state == dump::State::ok && dump.inside->approach == dump::Approach::core;
  if (!dump.process.recorded || is_unexplained) return from_warps_alone(dump, std::move(verdict));
  return verdict.kind == Kind::kernel_stuck ? stuck_kernel(dump, std::move(verdict)) : verdict;
}

bool concerns_running_kernel(const Dump& dump, const Verdict& verdict) {
  if (verdict.state != dump::State::stuck) return false;
  return (verdict.kind == Kind::kernel_stuck && verdict.operations.empty()) ||
         std::ranges::any_of(verdict.operations, [&](dump::Position position) { return is_launch(dump, position); });
}

std::string what_blocks_attach(const Dump& dump) {
  for (const dump::Thread& thread : dump.threads) {
    const dump::Call* call = dump::innermost_call(thread);
    if (call != nullptr ? waits_for_room(dump, *call) : !dump.process.recorded && is_seen_launching(dump, thread))
      return fmt::format("thread {} is blocked as it queues work, and cuda-gdb's attach would wait with it", thread.id);
  }
  return "";
}

}  // namespace cuhang::diagnose
