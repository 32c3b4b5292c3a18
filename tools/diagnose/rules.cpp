#include "diagnose/rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/wording.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Kind;

// A sync says what it waits for. Other calls may wait for any work.
bool may_wait_for_roots(const Stall& stall) {
  return stall.direct || (stall.call->action != dump::Action::sync && !is_blocked_on_file(stall));
}

std::string captured_text(const dump::Capture& capture, const std::string& last) {
  if (capture.operations == 0) return "Nothing has been captured.";
  if (capture.operations == 1) return fmt::format("{} was captured, and has not run.", last);
  return fmt::format("{} operations were captured, up to {}, and none has run.", dump::count_text(capture.operations),
                     last);
}

Found capture_open(const Evidence& evidence) {
  const dump::Capture* capture = evidence.stall.capture;
  if (capture == nullptr) return std::nullopt;
  const std::string last = capture->last.empty() ? "cudaStreamBeginCapture" : dump::short_name(capture->last);
  return Finding{Kind::capture_open, last,
                 fmt::format("Thread {} began a stream capture and has not ended it. {}", capture->thread,
                             captured_text(*capture, last)),
                 "Captured work runs only after cudaStreamEndCapture and cudaGraphLaunch. Do not wait for its results "
                 "before that."};
}

Found driver_call_stuck(const Evidence& evidence) {
  const Stall& stall = evidence.stall;
  if (stall.call == nullptr || !(stall.roots.empty() || is_blocked_on_file(stall))) return std::nullopt;
  const bool is_on_stream = stall.call->action == dump::Action::sync || stall.call->action >= dump::Action::kernel;
  if (is_on_stream && evidence.dump.counts.unlisted_stream_calls != 0) return std::nullopt;
  const std::string written = waiting_call(evidence.dump, stall);
  const std::string inside = written == stall.call->name ? "" : fmt::format(", called by {},", written);
  Finding finding{Kind::driver_call_stuck, stall.call->name,
                  fmt::format("{}{} is not returning, and no GPU work explains it.", stall.call->name, inside)};
  if (dump::is_opencl_call(*stall.call)) {
    finding.summary = stall.call->name +
                      " has not returned, and no OpenCL kernel has finished meanwhile. It may wait for an endless "
                      "kernel, or for an event that is never set.";
  }
  if (stall.call->name.starts_with("cu")) {
    finding.advice =
        "If cuhang doctor hangs too, the driver or the GPU is at fault. Run sudo nvidia-bug-report.sh before "
        "you reboot, and send the vendor that and what cuhang redact makes of this dump.";
  }
  if (!is_blocked_on_file(stall)) return finding;
  finding.summary += fmt::format(" It is blocked in {} on {}.", stall.thread->system_call, stall.thread->file);
  finding.advice = "Check that file, and the file system that it is on.";
  return finding;
}

Found unknown(const Evidence& evidence) {
  const auto& [dump, stall, all_roots] = evidence;
  if (stall.cause == Stall::Cause::idle) return std::nullopt;
  const std::string call = waiting_call(dump, stall);
  if (!stall.confirmed) {
    std::vector<dump::Operation> pending;
    for (const Root& root : stall.roots) std::ranges::copy(root.candidates, std::back_inserter(pending));
    return Finding{Kind::unknown, "",
                   fmt::format("{} is still waiting, and the markers on the unfinished work give no answer, so "
                               "cuhang cannot tell whether that work is advancing.{}",
                               call, pending.empty() ? "" : fmt::format(" Candidates: {}.", names_of(dump, pending)))};
  }
  if (stall.roots.empty() || !may_wait_for_roots(stall)) {
    return Finding{Kind::unknown, "",
                   fmt::format("{} is not returning, and cuhang did not see what it waits for being queued.", call)};
  }
  const Root& root = stall.roots.front();
  const std::string head =
      root.candidates.empty() ? "an operation that the record had no room for" : names_of(dump, root.candidates);
  const bool unstarted = !root.candidates.empty() && root.candidates.front().progress == dump::Progress::waiting;
  return Finding{Kind::unknown, "",
                 fmt::format("Stream {} is not getting past {}{}.", root.stream->id, head,
                             unstarted ? ", which has not started" : ""),
                 "", &root};
}

}  // namespace

std::span<const Rule> rules() {
  static constexpr std::array<Rule, 11> in_order = {gil_deadlock, host_callback,         stream_wait,  implicit_sync,
                                                    lazy_load,    blocking_launch_stuck, kernel_stuck, exchange_stuck,
                                                    capture_open, driver_call_stuck,     unknown};
  return in_order;
}

bool is_blocked_on_file(const Stall& stall) {
  return stall.call != nullptr && stall.thread->file.starts_with('/') && !stall.thread->file.starts_with("/dev/");
}

const Root* find_root(const Stall& stall, bool (*wanted)(const Root&)) {
  const auto found = std::ranges::find_if(stall.roots, wanted);
  return found != stall.roots.end() && stall.confirmed && may_wait_for_roots(stall) ? &*found : nullptr;
}

}  // namespace cuhang::diagnose
