#include "render/stacks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "dump/lookup.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "dump/words.hpp"
#include "render/phrases.hpp"

namespace cuhang::render {
namespace {

using dump::Code;
using dump::Frame;
using dump::Owner;
using dump::Thread;

// A cycle of up to so many frames counts as recursion.
constexpr std::size_t longest_cycle = 8;

struct Cycle {
  std::size_t length = 1;
  std::size_t rounds = 1;
};

Cycle cycle_at(std::span<const std::size_t> frames) {
  for (std::size_t length = 1; length <= longest_cycle && 3 * length <= frames.size(); ++length) {
    const std::size_t matched =
        std::mismatch(frames.begin() + length, frames.end(), frames.begin()).second - frames.begin();
    if (matched >= 2 * length) return {length, matched / length + 1};
  }
  return {};
}

std::string origin_of(const Code& code, const Frame& frame) {
  if (frame.language == dump::Language::native)
    return frame.module ? dump::file_name(code.modules[*frame.module].path) : "generated code";
  constexpr std::string_view packages = "-packages/";
  const std::size_t at = frame.file.rfind(packages);
  if (at == std::string::npos) return "Python's library";
  const std::string inside = frame.file.substr(at + packages.size());
  return inside.substr(0, inside.find('/'));
}

bool is_interpreter(const Code& code, const Frame& frame) {
  const std::string origin = origin_of(code, frame);
  return frame.language == dump::Language::native && (origin.starts_with("python") || origin.starts_with("libpython"));
}

// Frames that are not the user's: what the program called, and where that led.
void write_foreign(Page& page, const Code& code, std::span<const std::size_t> frames, std::span<const Owner> owners,
                   const std::string& indent) {
  std::vector<std::string> origins;
  std::size_t count = 0;
  const Frame* last_named = nullptr;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = code.frames[frames[i]];
    if (owners[i] == Owner::cuhang) continue;
    ++count;
    if (std::string origin = origin_of(code, frame); std::ranges::find(origins, origin) == origins.end())
      origins.push_back(std::move(origin));
    if (frame.symbol.empty() || frame.symbol.starts_with("libcudart_static_")) continue;
    if (owners[i] != Owner::system) last_named = &frame;
  }
  constexpr std::size_t most_origins = 3;
  if (origins.size() > most_origins) origins.resize(most_origins), origins.emplace_back("...");
  if (last_named != nullptr) --count;
  if (count != 0)
    page.prose(indent, fmt::format("[{} frame{} in {}]", count, count == 1 ? "" : "s", fmt::join(origins, ", ")));
  if (last_named != nullptr) page.clipped(indent + frame_text(code, *last_named, false));
}

// A bare futex's address would tell the reader nothing, and keep like threads from being folded.
std::string lock_text(const dump::Lock& lock) {
  const bool is_mutex = lock.kind == "mutex";
  return (is_mutex ? " on mutex " + lock.name : "") +
         (lock.owner ? fmt::format(", held by {} {}", is_mutex ? "thread" : "process", *lock.owner) : "");
}

void write_calls(Page& page, const dump::Dump& dump, const Thread& thread, bool verbose) {
  for (const auto* call : {&thread.inner_call, &thread.call}) {
    if (*call)
      page.prose("    in ", fmt::format("{}, for {}", call_text(**call, verbose),
                                        dump::duration_text(dump.taken_at - (*call)->began_at)));
  }
  if (!thread.ranges.empty()) page.prose("    in ", fmt::format("range {}", fmt::join(thread.ranges, " > ")));
}

void write_recent_calls(Page& page, const dump::Dump& dump, const Thread& thread) {
  if (!thread.recent_calls.empty()) page.line("    recent calls, oldest first:");
  for (const dump::Call& call : thread.recent_calls) {
    page.in_full(fmt::format("      {:>10}  {} = {}{}", ago_text(dump, call.began_at), call_text(call, true),
                             call.result.value_or(0),
                             call.repeats == 1 ? "" : fmt::format(", {} times", dump::count_text(call.repeats))));
  }
}

// Empty for ptrace, which is said once for all threads.
std::string way_text(const std::string& method) {
  if (method == "proc") return "read from /proc";
  if (method == "signal") return "paused by a signal";
  if (method == "record") return "as recorded when its call began";
  return method == "python" ? "Python frames only" : "";
}

void write_group(Page& page, const dump::Dump& dump, const std::vector<const Thread*>& group, bool verbose) {
  const Thread& thread = *group.front();
  const std::string others = group.size() == 1 ? "" : fmt::format(" and {} more like it", group.size() - 1);
  page.gap();
  page.prose("  thread ", fmt::format("{}{}{}{}", id_and_name(thread), others, thread.state.empty() ? "" : ": ",
                                      state_text(thread)));
  write_calls(page, dump, thread, verbose);
  if (thread.stack) write_stack(page, dump.code, *thread.stack, "      ", verbose);
  if (const auto& exception = thread.exception) {
    page.prose(exception->unhandled ? "    unhandled " : "    handling ",
               exception->type + (exception->message.empty() ? "" : ": " + exception->message));
    write_place(page, dump.code, exception->stack, "      ");
  }
  const std::string way = way_text(thread.stack_method);
  const std::string note = way + (way.empty() || thread.stack_note.empty() ? "" : ": ") + thread.stack_note;
  if (!note.empty()) page.prose("    note: ", note);
  if (verbose) write_recent_calls(page, dump, thread);
}

using Groups = std::vector<std::vector<const Thread*>>;
using Likeness = std::pair<std::optional<std::size_t>, std::string>;

Likeness likeness_of(const Thread& thread, bool verbose) {
  return {thread.stack, verbose ? std::to_string(thread.id)
                                : state_text(thread) + thread.stack_method + (thread.call ? thread.call->name : "")};
}

Groups group_threads(const std::vector<Thread>& threads, bool verbose) {
  Groups groups;
  std::map<Likeness, std::size_t> group_numbers;
  for (const Thread& thread : threads) {
    if (!verbose && dump::is_cuhang_thread(thread.name) && !thread.call) continue;
    const auto [found, added] = group_numbers.try_emplace(likeness_of(thread, verbose), groups.size());
    (added ? groups.emplace_back() : groups[found->second]).push_back(&thread);
  }
  return groups;
}

bool are_alike(const dump::Child& one, const dump::Child& other) {
  const auto folded = [](const Thread& thread) { return likeness_of(thread, false); };
  return one.parent == other.parent && one.name == other.name && one.ending == other.ending &&
         std::ranges::equal(one.threads, other.threads, {}, folded, folded);
}

// The interpreter's own calls, by which one Python frame leads to the next.
bool is_between_python(const Code& code, std::span<const std::size_t> stack, std::size_t begin, std::size_t end) {
  const auto is_python = [&](std::size_t frame) { return code.frames[frame].language == dump::Language::python; };
  return begin != 0 && end < stack.size() && is_python(stack[begin - 1]) && is_python(stack[end]) &&
         std::all_of(stack.begin() + begin, stack.begin() + end,
                     [&](std::size_t frame) { return is_interpreter(code, code.frames[frame]); });
}

// Unless verbose, children whose threads are all alike stand once.
void write_children(Page& page, const dump::Dump& dump, bool verbose) {
  for (auto child = dump.children.begin(); child != dump.children.end(); ++child) {
    const auto is_alike = [&](const dump::Child& other) { return !verbose && are_alike(*child, other); };
    if (std::any_of(dump.children.begin(), child, is_alike)) continue;
    const auto others = std::count_if(child + 1, dump.children.end(), is_alike);
    page.gap();
    page.prose("  child ", fmt::format("{} \"{}\" of process {}{}{}", child->pid, child->name, child->parent,
                                       others == 0 ? "" : fmt::format(", and {} more like it", others),
                                       child->ending.empty() ? "" : ": " + child->ending));
    for (const auto& group : group_threads(child->threads, verbose)) write_group(page, dump, group, verbose);
  }
}

}  // namespace

std::string id_and_name(const Thread& thread) {
  return thread.name.empty() ? std::to_string(thread.id) : fmt::format("{} \"{}\"", thread.id, thread.name);
}

std::string state_text(const Thread& thread) {
  std::string text = thread.state;
  if (!thread.system_call.empty()) text += " in " + thread.system_call;
  if (!thread.file.empty()) text += " on " + thread.file;
  if (thread.lock) text += lock_text(*thread.lock);
  if (thread.motion != dump::Motion::unknown) text += fmt::format(", {}", dump::word_for(thread.motion));
  if (thread.holds_gil) text += ", holds the GIL";
  if (thread.waits_for_gil) text += ", waits for the GIL";
  return text;
}

void write_stack(Page& page, const Code& code, std::size_t stack, const std::string& indent, bool verbose) {
  const std::span<const std::size_t> frames = code.stacks[stack];
  page.cite(stack);
  if (verbose) {
    for (const std::size_t frame : frames) page.in_full(indent + frame_text(code, code.frames[frame], true));
    return;
  }
  const std::vector<Owner> owners = dump::owners(code, code.stacks[stack]);
  const auto write_range = [&](std::size_t at, std::size_t end) {
    while (at < end) {
      const std::size_t own = std::find(owners.begin() + at, owners.begin() + end, Owner::user) - owners.begin();
      if (!is_between_python(code, frames, at, own))
        write_foreign(page, code, frames.subspan(at, own - at), std::span(owners).subspan(at), indent);
      if (own < end) page.clipped(indent + frame_text(code, code.frames[frames[own]], false));
      at = own + 1;
    }
  };
  std::size_t written = 0;
  for (std::size_t at = 0; at < frames.size();) {
    const Cycle cycle = owners[at] == Owner::user ? cycle_at(frames.subspan(at)) : Cycle{};
    if (cycle.rounds > 1) {
      write_range(std::exchange(written, at + cycle.length * cycle.rounds), at + cycle.length);
      page.line(fmt::format("{}[the last {} again, {} times]", indent,
                            cycle.length == 1 ? "frame" : fmt::format("{} frames", cycle.length), cycle.rounds - 1));
    }
    at += cycle.length * cycle.rounds;
  }
  write_range(written, frames.size());
}

void write_place(Page& page, const Code& code, std::optional<std::size_t> stack, const std::string& indent) {
  constexpr std::size_t most_callers = 2;
  const dump::Place place = dump::user_place(code, stack);
  const char* lead = "at ";
  for (const auto* frames : {&place.python, &place.native}) {
    if (frames->empty()) continue;
    page.prose(indent + std::exchange(lead, "-> "), frame_text(code, *frames->front(), false));
    if (!frames->front()->source.empty()) page.clipped(indent + "   | " + frames->front()->source);
    for (const Frame* caller : std::span(*frames).subspan(1, std::min(frames->size() - 1, most_callers))) {
      page.prose(indent + "   from ", frame_text(code, *caller, false));
    }
  }
}

void write_threads(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, bool verbose) {
  Groups groups = group_threads(dump.threads, verbose);
  std::stable_partition(groups.begin(), groups.end(), [&](const auto& group) {
    return dump::find_by(verdict.waiters, &dump::Waiter::thread, group.front()->id) != nullptr;
  });
  for (const auto& group : groups) write_group(page, dump, group, verbose);
  write_children(page, dump, verbose);
}

void write_stack_method(Page& page, const dump::Dump& dump) {
  if (dump::find_by(dump.threads, &Thread::stack_method, std::string("ptrace")) == nullptr) return;
  page.gap();
  page.line("  stacks    were taken by ptrace, except where a note says otherwise");
}

}  // namespace cuhang::render
