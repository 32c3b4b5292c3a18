// The word for each value of an enumeration, in JSON and in reports.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "dump/verdict.hpp"

namespace cuhang::dump {

template <class... Words>
constexpr auto in_order(Words... words) {
  return std::array<std::string_view, sizeof...(words)>{words...};
}

constexpr auto words_of(Action /*type*/) {
  return in_order("other", "allocate", "free", "load", "compile", "sync", "query", "kernel", "graph", "copy", "fill",
                  "memory", "host_function", "event_record", "event_wait", "value_wait", "value_write");
}
constexpr auto words_of(Compiler /*type*/) {
  return in_order("program", "nvrtc", "nvjitlink", "opencl", "ptx_jit", "triton");
}
constexpr auto words_of(Membership /*type*/) { return in_order("joining", "member", "leaving", "left"); }
constexpr auto words_of(StreamKind /*type*/) { return in_order("legacy", "per_thread", "blocking", "non_blocking"); }
constexpr auto words_of(Language /*type*/) { return in_order("native", "python"); }
constexpr auto words_of(Access /*type*/) { return in_order("read", "denied", "absent"); }
constexpr auto words_of(Progress /*type*/) {
  return in_order("finished", "started", "first", "waiting", "queued", "unknown");
}
constexpr auto words_of(Activity /*type*/) { return in_order("unknown", "barrier", "loop", "poll", "fault"); }
constexpr auto words_of(Approach /*type*/) { return in_order("attach", "core"); }
constexpr auto words_of(Motion /*type*/) { return in_order("unknown", "blocked", "polling", "spinning", "moving"); }
constexpr auto words_of(ProcessState /*type*/) { return in_order("running", "stopped", "ended"); }
constexpr auto words_of(Trigger /*type*/) { return in_order("stall", "request", "interrupt", "failure", "peer"); }
constexpr auto words_of(Kind /*type*/) {
  return in_order("crash", "gpu_fault", "collective_mismatch", "rank_missing", "collective_stuck", "gil_deadlock",
                  "host_callback", "stream_wait", "implicit_sync", "lazy_load", "kernel_stuck", "capture_open",
                  "compiling", "driver_call_stuck", "call_failed", "host_stall", "healthy", "unknown");
}
constexpr auto words_of(State /*type*/) { return in_order("stuck", "slow", "recovered", "failed", "ok"); }

template <class Enum>
constexpr std::string_view word_for(Enum value) {
  return words_of(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
std::optional<Enum> value_of(std::string_view word) {
  constexpr auto words = words_of(Enum{});
  const auto found = std::find(words.begin(), words.end(), word);
  return found == words.end() ? std::nullopt : std::optional(static_cast<Enum>(found - words.begin()));
}

}  // namespace cuhang::dump
