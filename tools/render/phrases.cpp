#include "render/phrases.hpp"

#include <fmt/format.h>

#include "dump/names.hpp"
#include "dump/owners.hpp"
#include "dump/quantities.hpp"

namespace cuhang::render {

std::string frame_text(const dump::Code& code, const dump::Frame& frame, bool verbose) {
  const std::string module = frame.module ? dump::file_name(code.modules[*frame.module].path) : "generated code";
  std::string address = fmt::format("{}+{:#x}", module, frame.offset);
  const bool is_python = frame.language == dump::Language::python;
  const std::string symbol = verbose || is_python ? frame.symbol : dump::short_name(frame.symbol, 44);
  std::string text =
      frame.file.empty() ? "" : fmt::format("{}:{}", verbose ? frame.file : dump::file_name(frame.file), frame.line);
  if (!symbol.empty()) text += text.empty() ? symbol : " in " + symbol;
  if (text.empty()) return address;
  if (verbose && !is_python) return fmt::format("{} ({}{})", text, frame.inlined ? "inlined, " : "", address);
  return frame.file.empty() ? fmt::format("{} ({})", text, module) : text;
}

std::string arguments_text(const std::vector<dump::Argument>& arguments) {
  std::string text;
  for (const dump::Argument& argument : arguments)
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", argument.name, argument.value);
  return text;
}

std::string call_text(const dump::Call& call, bool verbose) {
  const std::string kernel = verbose ? call.kernel : dump::short_name(call.kernel);
  return fmt::format("{}({}{}{})", call.name, kernel, kernel.empty() || call.arguments.empty() ? "" : ", ",
                     arguments_text(call.arguments));
}

std::string ago_text(const dump::Dump& dump, double time) { return dump::duration_text(dump.taken_at - time) + " ago"; }

}  // namespace cuhang::render
