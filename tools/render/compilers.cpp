#include "render/compilers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "dump/owners.hpp"
#include "dump/quantities.hpp"
#include "render/phrases.hpp"

namespace cuhang::render {
namespace {

using dump::bytes_text;
using dump::Dump;
using dump::Glimpse;

std::string command_text(std::span<const std::string> words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : " ") + quoted(word);
  return text;
}

void write_origin(Page& page, const Dump& dump, const dump::Compilation* compilation) {
  if (compilation != nullptr && compilation->input) {
    const dump::Source& input = *compilation->input;
    page.prose("  input     ", fmt::format("{}{}{}, hash {}", input.name, input.name.empty() ? "" : ", ",
                                           bytes_text(input.bytes), input.hash));
  }
  if (!dump.process.started_by.empty())
    page.prose("  under     ", fmt::format("{}", fmt::join(dump.process.started_by, ", under ")));
}

// Each frame once, since a recursion would fill the page.
void write_frames(Page& page, const dump::Code& code, const dump::Stack& stack, const char* lead, std::size_t most) {
  dump::Stack distinct;
  for (const std::size_t frame : stack) {
    const bool is_ours = dump::module_name(code, code.frames[frame]).starts_with("libcuhang");
    if (!is_ours && std::ranges::count(distinct, frame) == 0) distinct.push_back(frame);
  }
  for (const std::size_t frame : std::span(distinct).first(std::min(most, distinct.size()))) {
    const auto times = std::ranges::count(stack, frame);
    page.clipped(std::exchange(lead, indent) + frame_text(code, code.frames[frame], false) +
                 (times > 1 ? fmt::format("   {} times", times) : ""));
  }
  if (distinct.size() > most) page.line(fmt::format("{}and {} more frames", indent, distinct.size() - most));
}

std::string place_text(const dump::Code& code, const Glimpse& glimpse) {
  if (!glimpse.stack || code.stacks[*glimpse.stack].empty()) return "";
  return frame_text(code, code.frames[code.stacks[*glimpse.stack].front()], false);
}

void write_glimpses(Page& page, const Dump& dump, const std::vector<Glimpse>& glimpses, bool verbose) {
  constexpr std::size_t most_recent = 7;
  constexpr std::string_view row = "  {:<17} {:>12} {:>10} {:>6}  {}";
  if (glimpses.empty()) return;
  page.gap();
  page.line(fmt::format(row, "sampled", "CPU time", "memory", "depth", "all samples were under"));
  for (std::size_t i = 0; i < glimpses.size(); ++i) {
    const Glimpse& glimpse = glimpses[i];
    if (!verbose && i != 0 && i + most_recent < glimpses.size()) continue;
    const std::string figures =
        fmt::format(row, glimpse.at == dump.taken_at ? "now" : ago_text(dump, glimpse.at),
                    dump::duration_text(glimpse.cpu_seconds), bytes_text(glimpse.resident_bytes), glimpse.depth, "");
    const std::string place = place_text(dump.code, glimpse);
    // Two places in one library differ only at their ends, so one that does not fit gets a line of its own.
    const bool fits = figures.size() + place.size() <= Page::width;
    page.clipped(fits ? figures + place : figures);
    if (!fits) page.clipped(fmt::format("{}{:>{}}", indent, place, Page::width - std::string_view(indent).size()));
  }
  page.gap();
}

// The frames that no glimpse lacks.
dump::Stack lasting_frames(const dump::Code& code, const std::vector<Glimpse>& glimpses) {
  dump::Stack lasting =
      !glimpses.empty() && glimpses.back().stack ? code.stacks[*glimpses.back().stack] : dump::Stack{};
  for (const Glimpse& glimpse : glimpses) {
    if (glimpse.stack)
      std::erase_if(lasting,
                    [&](std::size_t frame) { return std::ranges::count(code.stacks[*glimpse.stack], frame) == 0; });
  }
  return lasting;
}

void write_room(Page& page, const dump::Room& room) {
  const auto limit = [](std::optional<std::uint64_t> bytes) { return bytes ? bytes_text(*bytes) : "unlimited"; };
  page.prose("  limits    ",
             fmt::format("stack {}, address space {}, data {}, control group {}", limit(room.stack_limit_bytes),
                         limit(room.virtual_limit_bytes), limit(room.data_limit_bytes), limit(room.group_limit_bytes)));
  page.prose("  memory    ", fmt::format("{} in use, of {} mapped. The machine had {} free of {}, and {} of free swap",
                                         bytes_text(room.resident_bytes), bytes_text(room.virtual_bytes),
                                         bytes_text(room.available_bytes), bytes_text(room.machine_bytes),
                                         bytes_text(room.free_swap_bytes)));
}

}  // namespace

void write_compilation(Page& page, const Dump& dump, const dump::Verdict& verdict, bool verbose) {
  if (!verdict.compilation) return;
  const dump::Compilation& compilation = dump.compilations[*verdict.compilation];
  write_origin(page, dump, &compilation);
  if (!compilation.options.empty()) page.prose("  options   ", fmt::format("{}", fmt::join(compilation.options, " ")));
  if (const auto& cache = compilation.cache; cache && !cache->path.empty()) {
    page.prose("  cache     ",
               fmt::format("{}, {} of {}", cache->path, bytes_text(cache->bytes), bytes_text(cache->limit_bytes)));
  }
  write_glimpses(page, dump, compilation.glimpses, verbose);
  write_frames(page, dump.code, lasting_frames(dump.code, compilation.glimpses), "  stays in  ",
               verbose ? SIZE_MAX : 4);
}

void write_crash(Page& page, const Dump& dump, bool verbose) {
  if (!dump.crash) return;
  const dump::Crash& crash = *dump.crash;
  page.verbatim("  command   " + command_text(dump.process.command));
  write_origin(page, dump, dump.compilations.empty() ? nullptr : &dump.compilations.front());
  if (crash.fault) {
    page.line(fmt::format("  fault     at {:#x}, with the stack pointer at {:#x}", crash.fault->address,
                          crash.fault->stack_pointer_address));
  }
  if (crash.stack)
    write_frames(page, dump.code, dump.code.stacks[*crash.stack], "  backtrace ", verbose ? SIZE_MAX : 10);
  if (crash.room) write_room(page, *crash.room);
}

}  // namespace cuhang::render
