#include "diagnose/wording.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {

using dump::Action;
using dump::Dump;
using dump::Operation;

std::string name_of(const Dump& dump, const Operation& operation) {
  if (dump::names_function(operation)) return dump::short_name(operation.name);
  return dump::user_call(dump.code, operation.stack, operation.call);
}

std::string names_of(const Dump& dump, std::span<const Operation> candidates) {
  constexpr std::size_t most_names = 4;
  std::vector<std::string> names;
  for (const Operation& operation : candidates) {
    std::string name = name_of(dump, operation);
    if (candidates.size() > 1 && name.size() > 40) name = dump::bare_name(operation.name);
    if (operation.action == Action::event_record || std::ranges::find(names, name) != names.end()) continue;
    names.push_back(names.size() == most_names ? "others" : std::move(name));
    if (names.size() > most_names) break;
  }
  if (names.empty()) return name_of(dump, candidates.front());
  return fmt::format("{}", fmt::join(names, " or "));
}

std::string waiting_call(const Dump& dump, const Stall& stall) {
  if (stall.thread == nullptr) return "";
  if (stall.poll != nullptr) return stall.poll->call;
  return dump::user_call(dump.code, stall.thread->stack,
                         stall.thread->call ? stall.thread->call->name : stall.call->name);
}

bool launches_block(const Dump& dump) {
  return std::strtol(dump::setting(dump.settings, "CUDA_LAUNCH_BLOCKING").c_str(), nullptr, 10) != 0;
}

const dump::Stream* full_stream_of(const Dump& dump, const dump::Call& call) {
  constexpr std::uint64_t nearly_full = 1000;  // A driver's queue holds about 1,020 operations.
  if (call.action < Action::kernel || !call.waits_for) return nullptr;
  const dump::Stream* stream = dump::find_stream(dump, call.waits_for->stream);
  return stream != nullptr && dump::count_unfinished(*stream) >= nearly_full ? stream : nullptr;
}

}  // namespace cuhang::diagnose
