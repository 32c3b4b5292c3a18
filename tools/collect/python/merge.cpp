#include "collect/python/merge.hpp"

#include <algorithm>
#include <span>

namespace cuhang::collect::python {
namespace {

// Compilers add suffixes such as ".cold".
bool is_evaluation(const dump::Frame& frame) { return frame.symbol.starts_with("_PyEval_EvalFrameDefault"); }

// The frames of one native call: those inlined in it, then its own.
std::span<const std::size_t> first_call(std::span<const std::size_t> stack, const dump::Code& code) {
  std::size_t length = 1;
  while (length < stack.size() && code.frames[stack[length - 1]].inlined) ++length;
  return stack.first(length);
}

dump::Frame to_frame(const PythonFrame& frame, native::SourceLines& sources) {
  return {
      .language = dump::Language::python,
      .symbol = frame.function,
      .file = frame.file,
      .line = frame.line,
      .source = sources.line(frame.file, frame.line),
  };
}

}  // namespace

dump::Stack merge(const dump::Stack& native, const std::vector<PythonFrame>& python, native::CodeTable& table,
                  native::SourceLines& sources) {
  dump::Stack merged;
  auto next = python.begin();
  const auto add_run = [&] {
    for (bool ended = false; !ended && next != python.end(); ++next) {
      merged.push_back(table.frame(to_frame(*next, sources)));
      ended = next->entry;
    }
  };

  for (std::span<const std::size_t> rest = native; !rest.empty();) {
    const auto call = first_call(rest, table.code());
    if (std::ranges::any_of(call, [&](std::size_t frame) { return is_evaluation(table.code().frames[frame]); })) {
      add_run();
    }
    merged.insert(merged.end(), call.begin(), call.end());
    rest = rest.subspan(call.size());
  }
  while (next != python.end()) add_run();
  return merged;
}

}  // namespace cuhang::collect::python
