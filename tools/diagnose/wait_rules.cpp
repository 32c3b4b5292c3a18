#include <fmt/format.h>

#include <algorithm>

#include "diagnose/rules.hpp"
#include "diagnose/wording.hpp"
#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"

namespace cuhang::diagnose {
namespace {

using dump::Action;
using dump::Dump;
using dump::Kind;
using dump::Thread;

bool is_host_function(const Root& root) {
  return root.candidates.size() == 1 && root.candidates.front().action == Action::host_function;
}

bool is_outside_wait(const Root& root) {
  if (root.candidates.size() != 1) return false;
  const dump::Operation& head = root.candidates.front();
  return head.action == Action::value_wait ||
         (head.action == Action::event_wait && !head.waits_for && !head.event_raced);
}

// Its stack begins in the driver, and not in the program.
bool belongs_to_driver(const dump::Code& code, const Thread& thread) {
  if (!thread.stack) return false;
  const dump::Stack& stack = code.stacks[*thread.stack];
  const std::vector<dump::Owner> owners = dump::owners(code, stack);
  std::size_t i = stack.size();
  while (i > 0 && owners[i - 1] == dump::Owner::system) --i;
  return i > 0 && dump::module_name(code, code.frames[stack[i - 1]]).starts_with("libcuda.so");
}

// One of the driver's threads, and the outermost frame of the user's, or else of a framework's, that it is running.
struct Callback {
  const Thread* thread = nullptr;
  const dump::Frame* frame = nullptr;
};

Callback find_callback(const Dump& dump) {
  for (const dump::Owner wanted : {dump::Owner::user, dump::Owner::framework}) {
    for (const Thread& thread : dump.threads) {
      if (!belongs_to_driver(dump.code, thread)) continue;
      const dump::Stack& stack = dump.code.stacks[*thread.stack];
      const std::vector<dump::Owner> owners = dump::owners(dump.code, stack);
      const auto outermost = std::find(owners.rbegin(), owners.rend(), wanted);
      if (outermost != owners.rend()) return {&thread, &dump.code.frames[stack[owners.rend() - outermost - 1]]};
    }
  }
  return {};
}

std::string place_text(const Dump& dump, std::optional<std::size_t> stack) {
  const dump::Place place = dump::user_place(dump.code, stack);
  const dump::Frame* frame = !place.python.empty()   ? place.python.front()
                             : !place.native.empty() ? place.native.front()
                                                     : nullptr;
  return frame == nullptr || frame->file.empty() ? ""
                                                 : fmt::format(", at {}:{}", dump::file_name(frame->file), frame->line);
}

std::string blocked_text(const Thread& thread) {
  if (thread.waits_for_gil) return "waits for the GIL";
  if (thread.lock && thread.lock->kind != "futex")
    return fmt::format("waits for {} {}", thread.lock->kind, thread.lock->name);
  if (thread.lock) return "waits for a lock or a condition";
  if (thread.call) return fmt::format("is in {}, which a host function must not call", thread.call->name);
  return thread.system_call.empty()
             ? "is running"
             : fmt::format("is in {}{}{}", thread.system_call, thread.file.empty() ? "" : " on ", thread.file);
}

std::string awaited_text(const dump::Operation& wait) {
  const dump::Argument* address = dump::find_by(wait.arguments, &dump::Argument::name, "addr");
  const dump::Argument* value = dump::find_by(wait.arguments, &dump::Argument::name, "value");
  if (address != nullptr && value != nullptr)
    return fmt::format("the word at {} to match {}", address->value, value->value);
  if (wait.action == Action::event_wait) return "an event that no stream of this process was seen to record";
  return wait.name.find("Semaphore") != std::string::npos ? "an external semaphore" : "a value in memory";
}

}  // namespace

Found gil_deadlock(const Evidence& evidence) {
  const Dump& dump = evidence.dump;
  const Stall& stall = evidence.stall;
  const Root* root = stall.call != nullptr && stall.thread->holds_gil ? find_root(stall, is_host_function) : nullptr;
  if (root == nullptr) return std::nullopt;
  const auto callback = std::ranges::find_if(
      dump.threads, [&](const Thread& thread) { return thread.waits_for_gil && belongs_to_driver(dump.code, thread); });
  if (callback == dump.threads.end()) return std::nullopt;
  const std::string call = waiting_call(dump, stall);
  return Finding{
      Kind::gil_deadlock,
      call,
      fmt::format("Thread {} holds the GIL while it waits in {}, and a host function ahead of it needs the GIL.",
                  stall.thread->id, call),
      fmt::format("Release the GIL around {}: ctypes.CDLL does, as does py::gil_scoped_release. Or keep Python out of "
                  "stream callbacks.",
                  call),
      root,
      nullptr,
      {fmt::format("thread {} runs it, and waits for the GIL", callback->id),
       fmt::format("thread {} holds the GIL", stall.thread->id)}};
}

// The driver runs host functions one at a time, so the one that it is in need not be the one that is waited for.
Found host_callback(const Evidence& evidence) {
  const Dump& dump = evidence.dump;
  const Root* root = find_root(evidence.stall, is_host_function);
  if (root == nullptr) return std::nullopt;
  const Callback callback = find_callback(dump);
  const bool is_named = callback.frame != nullptr && !callback.frame->symbol.empty();
  const auto is_entered = [&](const Root& other) {
    return is_named && is_host_function(other) && other.candidates.front().name == callback.frame->symbol;
  };
  const auto entered = std::ranges::find_if(evidence.all_roots, is_entered);
  if (!is_entered(*root) && entered != evidence.all_roots.end()) root = &*entered;
  const std::string name =
      is_named ? dump::short_name(callback.frame->symbol) : name_of(dump, root->candidates.front());
  Finding finding{Kind::host_callback, name,
                  fmt::format("Host function {} has not returned, and its stream waits for it.", name),
                  "A host function must not call CUDA, or wait for a thread that waits for its stream.", root};
  if (callback.thread == nullptr) return finding;
  const Thread& thread = *callback.thread;
  finding.steps = {
      fmt::format("thread {} runs it, and {}{}", thread.id, blocked_text(thread), place_text(dump, thread.stack))};
  if (thread.lock && thread.lock->kind == "mutex" && thread.lock->owner) {
    finding.steps.push_back(fmt::format("thread {} holds mutex {}", *thread.lock->owner, thread.lock->name));
    finding.advice =
        fmt::format("Unlock mutex {} before waiting for the stream, or do not take it in {}.", thread.lock->name, name);
  }
  return finding;
}

Found stream_wait(const Evidence& evidence) {
  const Root* root = find_root(evidence.stall, is_outside_wait);
  if (root == nullptr) return std::nullopt;
  const dump::Operation& wait = root->candidates.front();
  const std::string call = name_of(evidence.dump, wait);
  return Finding{Kind::stream_wait, call,
                 fmt::format("Stream {} is held by {}, which waits for {}. Nothing behind it has run.",
                             root->stream->id, call, awaited_text(wait)),
                 "Check that whoever should signal it is alive, and is not itself queued behind this wait.", root};
}

}  // namespace cuhang::diagnose
