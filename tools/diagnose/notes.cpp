#include "diagnose/notes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/wording.hpp"
#include "diagnose/xids.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Dump;
using dump::Operation;

const Operation* only_kernel(const Root* root) {
  const bool is_one = root != nullptr && root->candidates.size() == 1 && root->candidates.front().launch;
  return is_one ? &root->candidates.front() : nullptr;
}

std::string full_queue(const Dump& dump, const Stall& stall) {
  const dump::Stream* stream = stall.call == nullptr ? nullptr : full_stream_of(dump, *stall.call);
  if (stream == nullptr) return "";
  return fmt::format("Stream {} holds {} unfinished operations. Its queue is full, so the next call blocks.",
                     stream->id, dump::count_text(dump::count_unfinished(*stream)));
}

std::string service_kernel(const Finding& finding, const dump::Verdict& verdict) {
  const Operation* kernel = finding.kind == dump::Kind::kernel_stuck ? only_kernel(finding.root) : nullptr;
  if (kernel == nullptr || !verdict.waiters.empty()) return "";
  return fmt::format(
      "No thread is waiting for it. If it is a service kernel that is meant to run for ever, set "
      "CUHANG_IGNORE_KERNELS={}",
      dump::bare_name(kernel->name));
}

std::string blocks_that_fit(const Operation* kernel) {
  if (kernel == nullptr || !kernel->launch->blocks_that_fit) return "";
  const std::uint64_t blocks = dump::volume(kernel->launch->grid);
  if (blocks <= *kernel->launch->blocks_that_fit) return "";
  return fmt::format(
      "{} blocks were launched, and {} fit on the GPU at one time. That is common, and matters only if blocks wait for "
      "each other.",
      dump::count_text(blocks), dump::count_text(*kernel->launch->blocks_that_fit));
}

std::string blocking_launches(const Dump& dump) {
  if (!launches_block(dump)) return "";
  return "CUDA_LAUNCH_BLOCKING is set, so each launch waits for its kernel. A kernel that needs a later launch, or the "
         "launching thread, then never ends.";
}

std::string during_exit(const Dump& dump, const Stall& stall) {
  const auto is_exit = [&](std::size_t index) {
    const std::string& symbol = dump.code.frames[index].symbol;
    return symbol == "exit" || symbol == "__run_exit_handlers" || symbol == "Py_FinalizeEx";
  };
  const bool exits = stall.thread != nullptr && stall.thread->stack &&
                     std::ranges::any_of(dump.code.stacks[*stall.thread->stack], is_exit);
  return exits || dump.process.exiting ? "The program is exiting, and is held up in a destructor or an exit handler."
                                       : "";
}

std::string kept_gil(const Dump& dump, const Stall& stall, const Finding& finding) {
  const auto wanting = std::ranges::count_if(dump.threads, &dump::Thread::waits_for_gil);
  if (finding.kind == dump::Kind::gil_deadlock || stall.thread == nullptr || !stall.thread->holds_gil || wanting == 0)
    return "";
  return fmt::format("Thread {} holds the GIL while it waits, so no other Python thread runs; {} {} waiting for it.",
                     stall.thread->id, wanting, wanting == 1 ? "is" : "are");
}

std::string outside_capture(const Dump& dump) {
  const auto capture =
      std::ranges::find_if(dump.captures, [](const dump::Capture& each) { return !each.launched_outside.empty(); });
  if (capture == dump.captures.end()) return "";
  return fmt::format(
      "While its capture was open, thread {} launched {} on a stream outside it. That kernel runs at once, and the "
      "captured ones do not.",
      capture->thread, dump::short_name(capture->launched_outside));
}

std::string step_between(const dump::Stream& from, const dump::Stream& to) {
  const auto waiting = dump::unfinished(from);
  if (!waiting.empty() && waiting.front().waits_for && waiting.front().waits_for->stream == to.id) {
    return fmt::format("stream {} waits for an event on stream {}", from.id, to.id);
  }
  return fmt::format("stream {} waits for stream {}, as the default stream and blocking streams take turns", from.id,
                     to.id);
}

}  // namespace

std::vector<std::string> chain_of(const Evidence& evidence, const Finding& finding) {
  const auto& [dump, stall, all_roots] = evidence;
  const Root* root = finding.root;
  if (root == nullptr || root->candidates.empty()) return {};
  const auto awaited = std::ranges::find(stall.roots, root->stream, &Root::stream);
  const bool is_awaited = awaited != stall.roots.end();
  std::vector<const dump::Stream*> path = is_awaited ? awaited->path : std::vector<const dump::Stream*>{};
  if (path.empty() && finding.steps.empty()) return {};
  path.push_back(root->stream);
  std::vector<std::string> chain;
  if (stall.thread != nullptr && is_awaited) {
    const bool for_one = stall.direct && (stall.call == nullptr || !stall.call->context);
    chain.push_back(fmt::format("thread {} waits in {} for {}", stall.thread->id, waiting_call(dump, stall),
                                for_one ? fmt::format("stream {}", path.front()->id) : "every stream"));
  }
  for (std::size_t i = 1; i < path.size(); ++i) chain.push_back(step_between(*path[i - 1], *path[i]));
  const bool is_callback = root->candidates.front().action == Action::host_function;
  chain.push_back(fmt::format("stream {} is at {}", root->stream->id,
                              is_callback ? "a host function" : names_of(dump, root->candidates)));
  chain.insert(chain.end(), finding.steps.begin(), finding.steps.end());
  return chain;
}

std::vector<std::string> notes_on(const Evidence& evidence, const Finding& finding, const dump::Verdict& verdict) {
  const auto& [dump, stall, all_roots] = evidence;
  std::vector<std::string> notes = {
      full_queue(dump, stall),
      service_kernel(finding, verdict),
      blocks_that_fit(only_kernel(finding.beyond != nullptr ? finding.beyond : finding.root)),
      blocking_launches(dump),
      during_exit(dump, stall),
      kept_gil(dump, stall, finding),
      recent_xid(dump),
      outside_capture(dump)};
  std::erase(notes, "");
  return notes;
}

bool is_about_blocks_that_fit(const std::string& note) { return note.find("fit on the GPU") != std::string::npos; }

}  // namespace cuhang::diagnose
