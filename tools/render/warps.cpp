#include "render/warps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "dump/names.hpp"
#include "dump/origins.hpp"
#include "dump/quantities.hpp"

namespace cuhang::render {
namespace {

using dump::Activity;
using dump::count_text;
using dump::counted;
using dump::Dump;
using dump::RunningKernel;
using dump::WarpGroup;

const std::string deeper = std::string(indent) + "   ";

template <class T>
std::span<const T> first_few(const std::vector<T>& all, Detail detail, std::size_t in_brief) {
  const std::size_t most = detail == Detail::verbose ? all.size() : detail == Detail::full ? 4 * in_brief : in_brief;
  return std::span(all).first(std::min(all.size(), most));
}

std::string frame_text(const dump::Frame& frame) {
  const bool names_function = frame.line != 0 && !frame.symbol.empty();
  return dump::place_text(frame) + (names_function ? " in " + dump::short_name(frame.symbol, 44) : "");
}

std::string count_of(const WarpGroup& group) {
  if (group.warps == 0) return "a warp that has since ended";
  const bool are_whole = group.threads == group.warps * 32;
  return counted(group.warps, "warp") + (are_whole ? "" : fmt::format(" ({})", counted(group.threads, "thread")));
}

std::string activity_text(const WarpGroup& group) {
  constexpr std::array words = {"", ", at a barrier", ", in a loop", ", polling memory", ", faulted"};
  return words.at(static_cast<std::size_t>(group.activity)) + std::string(group.moved ? ", moving" : "");
}

void write_group(Page& page, const Dump& dump, const WarpGroup& group, Detail detail) {
  if (!group.stack || dump.code.stacks[*group.stack].empty()) return;
  const dump::Stack& stack = dump.code.stacks[*group.stack];
  const dump::Frame& innermost = dump.code.frames[stack.front()];
  page.prose(indent, fmt::format("{} at {}{}", count_of(group), frame_text(innermost), activity_text(group)));
  if (!innermost.source.empty()) page.clipped(deeper + "| " + innermost.source);
  const std::size_t shown = first_few(stack, detail, 5).size();
  for (std::size_t depth = 1; depth < stack.size(); ++depth) {
    if (depth == shown - 1 && shown < stack.size()) {
      page.line(fmt::format("{}[{}]", deeper, counted(stack.size() - shown, "frame")));
      depth += stack.size() - shown;
    }
    page.prose(deeper + (dump.code.frames[stack[depth - 1]].inlined ? "inlined at " : "from "),
               frame_text(dump.code.frames[stack[depth]]));
  }
  if (group.next_line != 0 && group.next_line != innermost.line)
    page.prose(deeper, fmt::format("cuda-gdb shows their next instruction, at line {}", group.next_line));
  if (group.warps != 0 && (group.activity == Activity::fault || detail != Detail::brief)) {
    page.prose(deeper, fmt::format("first in block ({}), thread ({})", fmt::join(group.block, ","),
                                   fmt::join(group.thread, ",")));
  }
}

std::string origin_text(const Dump& dump, const RunningKernel& kernel) {
  const std::vector<dump::Origin> origins = dump::origins_of(dump, kernel);
  if (origins.empty()) return "";
  const dump::Origin& first = origins.front();
  const bool is_one_stream = first.position.stream == origins.back().position.stream;
  return (first.graph != nullptr ? ", " + dump::nodes_text(first) : "") +
         (is_one_stream ? fmt::format(", on stream {}", first.position.stream) : "");
}

std::string motion_text(const RunningKernel& kernel) {
  if (kernel.looks < 2) return "";
  if (kernel.blocks_changed) return fmt::format("; other blocks than at the first of {} looks", kernel.looks);
  const bool moved = std::ranges::any_of(kernel.groups, &WarpGroup::moved);
  return fmt::format("; {} between {} looks", moved ? "warps moved" : "no warp moved", kernel.looks);
}

void write_kernel(Page& page, const Dump& dump, const RunningKernel& kernel, Detail detail) {
  const std::uint64_t blocks = dump::volume(kernel.launch.grid);
  const std::string resident =
      blocks == 0 ? ""
                  : fmt::format(": {} of {} resident", count_text(kernel.resident_blocks), counted(blocks, "block"));
  page.prose(
      blocks == 0 ? "  faulted   " : "  running   ",
      fmt::format("{}{}{}{}", dump::short_name(kernel.name), origin_text(dump, kernel), resident, motion_text(kernel)));
  const std::span<const WarpGroup> shown = first_few(kernel.groups, detail, 4);
  for (const WarpGroup& group : shown) write_group(page, dump, group, detail);
  std::uint64_t left = kernel.groups.size() - shown.size() + kernel.unlisted_groups;
  // The one warp that the others wait for is among the smallest groups.
  if (const WarpGroup* telling = dump::telling_group(kernel);
      telling != nullptr && telling >= shown.data() + shown.size()) {
    write_group(page, dump, *telling, detail);
    --left;
  }
  if (left != 0) page.line(fmt::format("{}and {}", indent, counted(left, "more place")));
}

bool lacks_lines(const Dump& dump, const RunningKernel& kernel) {
  const auto has_line = [&](std::size_t frame) { return dump.code.frames[frame].line != 0; };
  return std::ranges::none_of(kernel.groups, [&](const WarpGroup& group) {
    return group.stack && std::ranges::any_of(dump.code.stacks[*group.stack], has_line);
  });
}

}  // namespace

std::string warps_text(const WarpGroup& group) { return count_of(group) + activity_text(group); }

void write_warps(Page& page, const Dump& dump, Detail detail) {
  if (!dump.inside) return;
  const std::vector<RunningKernel>& kernels = dump.inside->kernels;
  const auto shown = first_few(kernels, detail, 4);
  page.gap();
  if (kernels.empty()) page.line("  running   no kernel");
  for (const RunningKernel& kernel : shown) write_kernel(page, dump, kernel, detail);
  if (shown.size() < kernels.size())
    page.line(fmt::format("{}and {}", indent, counted(kernels.size() - shown.size(), "more kernel")));
  if (std::ranges::any_of(shown, [&](const RunningKernel& kernel) { return lacks_lines(dump, kernel); }))
    page.prose(indent, "For lines and not offsets, compile with -lineinfo, which leaves the code as it is.");
  if (!dump.inside->core.empty() && dump.process.pid != 0) page.verbatim("  core      " + dump.inside->core);
  page.gap();
}

std::string warps_report(const Dump& dump, const dump::Verdict& verdict, const Footer& footer) {
  Page page;
  page.line("cuhang: inside the GPU of " + process_title(dump.process));
  page.gap();
  page.prose("  ", dump.inside || dump.gaps.empty() ? verdict.summary : dump.gaps.back());
  write_warps(page, dump, Detail::brief);
  if (dump.inside && !verdict.advice.empty()) page.prose("  fix:  ", verdict.advice);
  write_footer(page, footer);
  return page.text();
}

}  // namespace cuhang::render
