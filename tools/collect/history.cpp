#include "collect/history.hpp"

#include <algorithm>

#include "collect/native/code_table.hpp"

namespace cuhang::collect {
namespace {

constexpr std::ptrdiff_t most_kept = 32;

template <class Entry>
void prepend(std::vector<Entry> earlier, std::vector<Entry>& fresh) {
  if (std::ssize(earlier) > most_kept) earlier.erase(earlier.begin() + 1, earlier.end() - most_kept + 1);
  fresh.insert(fresh.begin(), earlier.begin(), earlier.end());
}

std::size_t copy_stack(const dump::Code& from, std::size_t stack, native::CodeTable& to) {
  dump::Stack copy;
  for (const std::size_t index : from.stacks[stack]) {
    dump::Frame frame = from.frames[index];
    if (frame.module) frame.module = to.module(from.modules[*frame.module]);
    copy.push_back(to.frame(frame));
  }
  return to.stack(copy);
}

}  // namespace

void carry_history(const dump::Dump& earlier, dump::Dump& fresh) {
  prepend(earlier.process.usage, fresh.process.usage);
  native::CodeTable table(fresh.code);
  for (dump::Compilation& compilation : fresh.compilations) {
    const auto same = std::ranges::find_if(earlier.compilations, [&](const dump::Compilation& other) {
      const bool same_call = other.thread == compilation.thread && other.began_at == compilation.began_at;
      return other.pid == compilation.pid && other.name == compilation.name &&
             (same_call || other.compiler == dump::Compiler::program);
    });
    if (same == earlier.compilations.end()) continue;
    std::vector<dump::Glimpse> glimpses = same->glimpses;
    for (dump::Glimpse& glimpse : glimpses) {
      if (glimpse.stack) glimpse.stack = copy_stack(earlier.code, *glimpse.stack, table);
    }
    prepend(std::move(glimpses), compilation.glimpses);
  }
}

}  // namespace cuhang::collect
