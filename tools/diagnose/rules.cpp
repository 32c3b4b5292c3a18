#include "diagnose/rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dump/names.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Dump;
using dump::Kind;
using dump::Operation;
using Found = std::optional<Finding>;

bool runs_on_gpu(const Operation& operation) {
  return operation.action >= Action::kernel && operation.action <= Action::memory;
}

std::string name_of(const Dump& dump, const Operation& operation) {
  if (operation.action == Action::kernel) return dump::short_name(operation.name);
  return dump::user_call(dump.code, operation.stack, operation.call);
}

std::string names_of(const Dump& dump, std::span<const Operation> candidates) {
  constexpr std::size_t most_names = 4;
  std::vector<std::string> names;
  for (const Operation& operation : candidates) {
    std::string name = name_of(dump, operation);
    if (operation.action == Action::event_record || std::ranges::find(names, name) != names.end()) continue;
    names.push_back(names.size() == most_names ? "..." : std::move(name));
    if (names.size() > most_names) break;
  }
  if (names.empty()) return name_of(dump, candidates.front());
  return fmt::format("{}", fmt::join(names, " or "));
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
    return fmt::format(
        "One of {} operations is not finishing: {}. No marker tells them apart, because other threads were using "
        "the driver as they were queued.",
        root.candidates.size(), names);
  }
  if (head.action == Action::kernel) return fmt::format("Kernel {} is not finishing.{}", names, history_of(head));
  const char* what = head.action == Action::graph ? "graph" : head.action == Action::copy ? "copy" : "work";
  return fmt::format("The {} queued by {} is not finishing.", what, names);
}

// A call that sleeps on a file other than the GPU's is not waiting for the GPU.
bool is_blocked_on_file(const Stall& stall) {
  return stall.call != nullptr && stall.thread->file.starts_with('/') && !stall.thread->file.starts_with("/dev/");
}

// A sync says what it waits for. Other calls may wait for any work.
bool may_wait_for_roots(const Stall& stall) {
  return stall.direct || (stall.call->action != Action::sync && !is_blocked_on_file(stall));
}

bool launches_block(const Dump& dump) {
  const auto setting = dump.settings.environment.find("CUDA_LAUNCH_BLOCKING");
  return setting != dump.settings.environment.end() && std::atoi(setting->second.c_str()) != 0;
}

Found kernel_stuck(const Dump& dump, const Stall& stall) {
  if (!stall.confirmed || !may_wait_for_roots(stall)) return std::nullopt;
  const auto root = std::ranges::find_if(
      stall.roots, [](const Root& each) { return std::ranges::any_of(each.candidates, runs_on_gpu); });
  if (root == stall.roots.end()) return std::nullopt;
  return Finding{Kind::kernel_stuck, names_of(dump, root->candidates), describe_stuck(dump, *root), &*root};
}

Found blocking_launch_stuck(const Dump& dump, const Stall& stall) {
  if (stall.call == nullptr || stall.call->action != Action::kernel || stall.call->kernel.empty()) return std::nullopt;
  if (!launches_block(dump) || stall.direct || is_blocked_on_file(stall)) return std::nullopt;
  const std::string name = dump::short_name(stall.call->kernel);
  return Finding{Kind::kernel_stuck,
                 name,
                 fmt::format("Kernel {} is not finishing.", name),
                 nullptr,
                 {"CUDA_LAUNCH_BLOCKING is set, so the launch itself waits for the kernel."}};
}

Found driver_call_stuck(const Dump& dump, const Stall& stall) {
  if (stall.call == nullptr || !(stall.roots.empty() || is_blocked_on_file(stall))) return std::nullopt;
  const std::string written = waiting_call(dump, stall);
  const std::string inside = written == stall.call->name ? "" : fmt::format(", called by {},", written);
  std::string summary = fmt::format("{}{} is not returning, and no GPU work explains it.", stall.call->name, inside);
  if (is_blocked_on_file(stall))
    summary += fmt::format(" It is blocked in {} on {}.", stall.thread->system_call, stall.thread->file);
  return Finding{Kind::driver_call_stuck, stall.call->name, summary};
}

Found unknown(const Dump& dump, const Stall& stall) {
  const std::string call = waiting_call(dump, stall);
  if (!stall.confirmed) {
    return Finding{Kind::unknown, "",
                   fmt::format("{} is still waiting, and the markers on the unfinished work give no answer, so "
                               "cuhang cannot tell whether that work is advancing.",
                               call)};
  }
  if (stall.roots.empty() || !may_wait_for_roots(stall)) {
    return Finding{Kind::unknown, "",
                   fmt::format("{} is not returning, and cuhang did not see what it waits for being queued.", call)};
  }
  const Root& root = stall.roots.front();
  const std::string head =
      root.candidates.empty() ? "an operation that the record had no room for" : names_of(dump, root.candidates);
  return Finding{Kind::unknown, "", fmt::format("Stream {} is not getting past {}.", root.stream->id, head), &root};
}

}  // namespace

std::span<const Rule> rules() {
  static constexpr std::array<Rule, 4> in_order = {blocking_launch_stuck, kernel_stuck, driver_call_stuck, unknown};
  return in_order;
}

std::string waiting_call(const Dump& dump, const Stall& stall) {
  if (stall.thread == nullptr) return "";
  if (stall.poll != nullptr) return stall.poll->call;
  return dump::user_call(dump.code, stall.thread->stack,
                         stall.thread->call ? stall.thread->call->name : stall.call->name);
}

}  // namespace cuhang::diagnose
