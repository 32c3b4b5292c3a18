#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnose/rules.hpp"
#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Dump;
using dump::Kind;
using dump::Operation;

bool is_running(const Root& root) {
  return root.exchange == nullptr && std::ranges::any_of(root.candidates, [](const Operation& operation) {
           return operation.action >= Action::kernel && operation.action <= Action::memory &&
                  operation.progress != dump::Progress::waiting;
         });
}

bool is_unstarted_first_launch(const Root& root) {
  if (root.candidates.size() != 1 || root.in_doubt) return false;
  const Operation& head = root.candidates.front();
  return head.progress == dump::Progress::waiting && (!head.history || head.history->finished == 0);
}

std::string history_of(const Operation& kernel) {
  if (!kernel.history) return "";
  if (kernel.history->finished == 0) return " No launch of it has finished before.";
  const std::string bound = dump::duration_text(std::ceil(kernel.history->longest * 10) / 10);
  if (kernel.history->finished == 1) return fmt::format(" Its one earlier launch took under {}.", bound);
  return fmt::format(" Its {} earlier launches each took under {}.", dump::count_text(kernel.history->finished), bound);
}

std::string describe_stuck(const Dump& dump, const Root& root) {
  const Operation& head = root.candidates.front();
  const std::string names = names_of(dump, root.candidates);
  if (root.candidates.size() > 1) {
    const std::uint64_t count = root.candidates.back().sequence - head.sequence + 1;
    const char* why = count > root.candidates.size() ? "the record had no room for some of them"
                                                     : "other threads were using the driver as they were queued";
    return fmt::format("One of {} operations is not finishing: {}. No marker tells them apart, because {}.", count,
                       names, why);
  }
  if (head.action == Action::kernel) return fmt::format("Kernel {} is not finishing.{}", names, history_of(head));
  const char* what = head.action == Action::graph ? "graph" : head.action == Action::copy ? "copy" : "work";
  return fmt::format("The {} queued by {} is not finishing.", what, names);
}

std::string running_text(const Dump& dump, const Root& root) {
  return fmt::format("{}{}", root.candidates.front().action == Action::kernel ? "kernel " : "the work queued by ",
                     names_of(dump, root.candidates));
}

// The driver call loads code on behalf of the runtime's launch.
bool is_loading_to_launch(const Dump& dump, const Stall& stall) {
  return stall.call != nullptr && stall.call->action == Action::load &&
         waiting_call(dump, stall).starts_with("cudaLaunch");
}

// Whether the blocked launch, once loaded, would run beside the root and not behind it.
bool is_free_to_start(const Dump& dump, const Stall& stall, const Root& root) {
  if (stall.call->action == Action::kernel) return !stall.direct && !launches_block(dump);
  if (root.stream->kind == dump::StreamKind::legacy) return false;
  const dump::Argument* stream =
      stall.thread->call ? dump::find_by(stall.thread->call->arguments, &dump::Argument::name, "stream") : nullptr;
  if (stream == nullptr) return dump.counts.streams_created > 1;
  return stream->value != root.stream->handle &&
         (stream->value != "0x0" || root.stream->kind == dump::StreamKind::non_blocking);
}

// Then this call may only be waiting for the lock that the other holds.
bool another_call_holds_driver(const Dump& dump, const Stall& stall) {
  return std::ranges::any_of(dump.threads, [&](const dump::Thread& thread) {
    const dump::Call* call = dump::innermost_call(thread);
    return call != nullptr && call != stall.call && call->began_at <= stall.call->began_at &&
           dump::may_hold_driver(*call);
  });
}

Finding cannot_load(const Dump& dump, const std::string& kernel, const Root& running) {
  return {Kind::lazy_load, kernel,
          fmt::format("Kernel {} has not started. Its first launch has to load it, and loading waits for {}, which is "
                      "still running.",
                      kernel, running_text(dump, running)),
          fmt::format("Set CUDA_MODULE_LOADING=EAGER, or load {} earlier: call cudaFuncGetAttributes on it before the "
                      "other launch.",
                      kernel)};
}

Found first_launch_is_blocked(const Dump& dump, const Stall& stall) {
  const Root* running = stall.call != nullptr && !stall.call->kernel.empty() ? find_root(stall, is_running) : nullptr;
  if (running == nullptr || stall.call->kernel_has_run || !is_free_to_start(dump, stall, *running) ||
      another_call_holds_driver(dump, stall))
    return std::nullopt;
  if (stall.call->action != Action::kernel && !is_loading_to_launch(dump, stall)) return std::nullopt;
  Finding finding = cannot_load(dump, dump::short_name(stall.call->kernel), *running);
  finding.root = running;
  return finding;
}

}  // namespace

Found implicit_sync(const Evidence& evidence) {
  const auto& [dump, stall, all_roots] = evidence;
  const Root* root = stall.call != nullptr && !stall.direct ? find_root(stall, is_running) : nullptr;
  if (root == nullptr || stall.call->action > Action::load || is_loading_to_launch(dump, stall)) return std::nullopt;
  if (stall.call->action < Action::free && another_call_holds_driver(dump, stall)) return std::nullopt;
  const char* remedy = stall.call->name == "cuMemFree"
                           ? "Let it end first, free later, or use cudaMallocAsync and cudaFreeAsync."
                           : "Let it end first, or make this call at another time.";
  return Finding{Kind::implicit_sync, names_of(dump, root->candidates),
                 fmt::format("{} waits for all work on the GPU, and {} is still running.", waiting_call(dump, stall),
                             running_text(dump, *root)),
                 remedy, root};
}

Found lazy_load(const Evidence& evidence) {
  const auto& [dump, stall, all_roots] = evidence;
  if (dump::setting(dump.settings, "CUDA_MODULE_LOADING") == "EAGER" || !stall.confirmed) return std::nullopt;
  const auto unstarted = std::ranges::find_if(all_roots, is_unstarted_first_launch);
  if (unstarted == all_roots.end()) return first_launch_is_blocked(dump, stall);
  const auto running = std::ranges::find_if(all_roots, [&](const Root& root) {
    return is_running(root) && root.stream->context == unstarted->stream->context &&
           root.candidates.front().queued_at <= unstarted->candidates.front().queued_at;
  });
  if (running == all_roots.end() || !(waits_for(stall.roots, *unstarted) || waits_for(stall.roots, *running)))
    return std::nullopt;
  Finding finding = cannot_load(dump, names_of(dump, unstarted->candidates), *running);
  finding.root = &*unstarted;
  finding.beyond = &*running;
  finding.steps = {
      fmt::format("loading it waits for {} on stream {}", running_text(dump, *running), running->stream->id)};
  return finding;
}

Found blocking_launch_stuck(const Evidence& evidence) {
  const auto& [dump, stall, all_roots] = evidence;
  if (stall.call == nullptr || stall.call->action != Action::kernel || stall.call->kernel.empty()) return std::nullopt;
  if (!launches_block(dump) || stall.direct || is_blocked_on_file(stall)) return std::nullopt;
  const std::string name = dump::short_name(stall.call->kernel);
  return Finding{Kind::kernel_stuck, name, fmt::format("Kernel {} is not finishing.", name)};
}

Found kernel_stuck(const Evidence& evidence) {
  const Root* root = find_root(evidence.stall, is_running);
  if (root == nullptr) return std::nullopt;
  return Finding{Kind::kernel_stuck, names_of(evidence.dump, root->candidates), describe_stuck(evidence.dump, *root),
                 "", root};
}

}  // namespace cuhang::diagnose
