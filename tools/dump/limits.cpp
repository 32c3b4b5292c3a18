#include "dump/limits.hpp"

#include <fmt/format.h>

#include "dump/error.hpp"
#include "dump/lookup.hpp"
#include "record/layout.hpp"

namespace cuhang::dump {
namespace {

constexpr std::size_t most_stack_text = std::size_t{256} << 20;
constexpr std::size_t text_around_frame = 64;

void at_most(std::size_t limit, std::size_t count, std::string_view things) {
  if (count > limit) throw Error(fmt::format("it has {} {}, and the limit for a dump is {}", count, things, limit));
}

// A frame stands once in the file, however many stacks hold it, and so does a stack.
std::size_t stack_text_of(const Dump& dump) {
  std::vector<std::size_t> sizes;
  for (const Stack& stack : dump.code.stacks) {
    std::size_t& size = sizes.emplace_back();
    for (const std::size_t index : stack) {
      const Frame& frame = dump.code.frames[index];
      size += text_around_frame + frame.symbol.size() + frame.file.size() + frame.source.size() +
              (frame.module ? dump.code.modules[*frame.module].path.size() : 0);
    }
  }
  std::size_t total = sizes.empty() ? 0 : std::ranges::max(sizes);
  const auto add = [&](const Thread& thread) { total += thread.stack ? sizes[*thread.stack] : 0; };
  std::ranges::for_each(dump.threads, add);
  for (const Child& child : dump.children) std::ranges::for_each(child.threads, add);
  return total;
}

}  // namespace

void check_limits(Dump& dump) {
  at_most(record::max_streams, dump.streams.size(), "streams");
  at_most(record::max_threads, std::ranges::count_if(dump.threads, innermost_call), "threads in calls");
  at_most(record::max_communicators, dump.communicators.size(), "communicators");
  at_most(record::max_captures, dump.captures.size(), "captures");
  at_most(record::max_failures, dump.failures.size(), "failures");
  at_most(most_stack_text, stack_text_of(dump), "bytes of text in its threads' stacks");
}

}  // namespace cuhang::dump
