#include "render/queues.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "dump/words.hpp"
#include "render/phrases.hpp"
#include "render/stacks.hpp"

namespace cuhang::render {
namespace {

using dump::Operation;
using dump::Progress;

// Of finished operations the last few are of interest, of others the first.
std::string list_text(const dump::Dump& dump, std::span<const Operation> operations, std::uint64_t total,
                      bool from_end) {
  constexpr std::size_t most_groups = 4;
  std::vector<std::pair<std::string, std::uint64_t>> groups;
  std::uint64_t shown = 0;
  for (; shown < operations.size(); ++shown) {
    std::string label = operation_label(dump, operations[from_end ? operations.size() - 1 - shown : shown]);
    const bool repeats = !groups.empty() && groups.back().first == label;
    if (!repeats && groups.size() == most_groups) break;
    if (!repeats) groups.emplace_back(std::move(label), 0);
    ++groups.back().second;
  }
  if (from_end) std::ranges::reverse(groups);
  std::vector<std::string> words;
  words.reserve(groups.size());
  for (const auto& [label, count] : groups)
    words.push_back(count == 1 ? label : fmt::format("{} x{}", label, dump::count_text(count)));
  std::string text = fmt::format("{}", fmt::join(words, ", "));
  if (shown >= total) return text;
  return fmt::format("{}{}{} ({} in all)", from_end ? "... " : "", text, from_end ? "" : " ...",
                     dump::count_text(total));
}

const char* state_of(const Operation& operation, bool blamed) {
  if (operation.progress == Progress::unknown) return blamed ? "ONE OF" : "unknown";
  if (operation.progress == Progress::queued) return "queued";
  if (operation.progress == Progress::waiting) return "waiting";
  return blamed ? "STUCK" : operation.progress == Progress::started ? "started" : "next";
}

}  // namespace

std::string kernel_label(const std::string& kernel) {
  constexpr std::size_t longest = 32;
  std::string label = dump::short_name(kernel, longest);
  if (label.size() > longest) label = dump::bare_name(kernel);
  return label.size() > longest ? label.substr(0, longest - 3) + "..." : label;
}

std::string operation_label(const dump::Dump& dump, const Operation& operation) {
  if (dump::names_function(operation)) return kernel_label(operation.name);
  if (operation.replay) return fmt::format("graph {}", operation.replay->graph);
  const std::string call = dump::user_call(dump.code, operation.stack, operation.call);
  return operation.waits_for ? fmt::format("{} for stream {}", call, operation.waits_for->stream) : call;
}

std::string stream_title(const dump::Stream& stream) {
  const std::string aside = !stream.name.empty()                          ? stream.name
                            : stream.kind == dump::StreamKind::per_thread ? "per-thread"
                            : stream.destroyed                            ? "destroyed"
                            : stream.kind == dump::StreamKind::legacy     ? "default"
                                                                          : "";
  return aside.empty() ? fmt::format("stream {}", stream.id) : fmt::format("stream {} ({})", stream.id, aside);
}

std::string shape_text(const Operation& operation) {
  if (!operation.launch) return arguments_text(operation.arguments);
  const dump::Launch& launch = *operation.launch;
  const std::string text = fmt::format("grid {}  block {}", fmt::join(launch.grid, "x"), fmt::join(launch.block, "x"));
  return launch.shared_bytes == 0 ? text : fmt::format("{}  shared {}", text, dump::bytes_text(launch.shared_bytes));
}

std::vector<const dump::Stream*> busy_streams(const dump::Dump& dump, const dump::Verdict& verdict) {
  std::vector<const dump::Stream*> streams;
  for (const dump::Stream& stream : dump.streams) {
    if (stream.finished < stream.queued) streams.push_back(&stream);
  }
  std::ranges::sort(streams, {}, [&](const dump::Stream* stream) {
    const bool innocent = verdict.operations.empty() || verdict.operations.front().stream != stream->id;
    return std::tuple(innocent, stream->advanced_at, stream->id);
  });
  return streams;
}

std::vector<Stretch> stretches_of(const dump::Dump& dump, const dump::Verdict& verdict, const dump::Stream& stream) {
  std::vector<Stretch> stretches;
  const auto row = [&](const char* state, std::string text) { stretches.push_back({state, std::move(text)}); };
  const bool blamed = dump::find_by(verdict.operations, &dump::Position::stream, stream.id) != nullptr;
  std::span<const Operation> rest = dump::unfinished(stream);
  if (stream.finished != 0) {
    row("finished", list_text(dump, std::span(stream.operations).first(stream.operations.size() - rest.size()),
                              stream.finished, true));
  }
  const std::uint64_t dropped = rest.empty() ? dump::count_unfinished(stream) : rest.front().dropped_before;
  if (dropped != 0) row("unknown", fmt::format("{} that the record had no room for", dump::count_text(dropped)));
  std::uint64_t reached = stream.finished + dropped;
  while (!rest.empty()) {
    const auto other = std::find_if(rest.begin(), rest.end(), [&](const Operation& each) {
      return each.progress != rest.front().progress && verdict.kind != dump::Kind::gpu_fault;
    });
    const auto alike = rest.first(other - rest.begin());
    const std::uint64_t end =
        other == rest.end() && alike.back().progress == Progress::queued ? stream.queued : alike.back().sequence;
    row(blamed && verdict.kind == dump::Kind::gpu_fault ? "ONE OF" : state_of(alike.front(), blamed),
        list_text(dump, alike, end - std::exchange(reached, end), false));
    rest = rest.subspan(alike.size());
  }
  return stretches;
}

void write_queue(Page& page, const dump::Dump& dump, const dump::Verdict& verdict, const dump::Stream& stream) {
  std::string title = fmt::format("stream {}", stream.id);
  for (const Stretch& stretch : stretches_of(dump, verdict, stream))
    page.prose(fmt::format("  {:<9} {:<9} ", std::exchange(title, ""), stretch.state), stretch.text);
}

void write_operations(Page& page, const dump::Dump& dump, const dump::Stream& stream) {
  page.line(fmt::format("  {}, handle {}, GPU {}: {} of {} finished", stream_title(stream), stream.handle,
                        stream.device, stream.finished, stream.queued));
  std::optional<std::size_t> last_stack;
  for (const Operation& operation : stream.operations) {
    page.in_full(
        fmt::format("    {:<5} {:<9} {}", operation.sequence, dump::word_for(operation.progress), operation.name));
    page.line(fmt::format("          {}, by thread {} in {}  {}", ago_text(dump, operation.queued_at), operation.thread,
                          dump::user_call(dump.code, operation.stack, operation.call), shape_text(operation)));
    if (operation.launch && !operation.arguments.empty()) page.line("          " + arguments_text(operation.arguments));
    if (operation.progress == Progress::finished || !operation.stack) continue;
    if (operation.stack != std::exchange(last_stack, operation.stack))
      write_stack(page, dump.code, *operation.stack, "          ", true);
  }
}

}  // namespace cuhang::render
