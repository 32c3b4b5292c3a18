#include "cli/pictures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "cli/output.hpp"
#include "collect/gpu/core_file.hpp"
#include "collect/native/files.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"
#include "render/html.hpp"
#include "render/trace.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

// A dump may come from a stranger, and its page go back to them. So it can have only a source file quoted, and only
// around a line whose text it already holds.
class Sources {
 public:
  std::vector<std::string> operator()(const dump::Frame& frame, std::uint32_t first, std::uint32_t count) {
    const std::vector<std::string>& lines = lines_of(frame.file);
    if (frame.source.empty() || frame.line > lines.size() ||
        collect::native::trim(lines[frame.line - 1]) != frame.source)
      return {};
    return {lines.begin() + (first - 1), lines.begin() + std::min<std::size_t>(first - 1 + count, lines.size())};
  }

 private:
  const std::vector<std::string>& lines_of(const std::string& path) {
    constexpr std::array kinds = {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl", ".py"};
    constexpr std::size_t largest_file = 8 << 20;
    constexpr std::size_t longest_line = 240;
    const auto [found, is_new] = files_.try_emplace(path);
    if (!is_new || path.find('\0') != std::string::npos) return found->second;
    // What counts is the name of the file that is opened, and not that of a link to it.
    std::error_code absent;
    const fs::path file = fs::canonical(path, absent);
    if (std::ranges::find(kinds, file.extension().string()) == kinds.end()) return found->second;
    std::istringstream text(collect::native::read_regular_file(file, largest_file).value_or(""));
    for (std::string line; std::getline(text, line);)
      found->second.push_back(line.substr(0, std::min(line.find('\r'), longest_line)));
    return found->second;
  }

  std::map<std::string, std::vector<std::string>> files_;
};

bool is_dump(const fs::path& path) {
  try {
    dump::load_head(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_same_place(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  const auto folder_of = [](const fs::path& path) { return path.parent_path() / "."; };
  return one.filename() == other.filename() && fs::equivalent(folder_of(one), folder_of(other), absent);
}

// In `cuhang show --html *.json`, the first dump stands where the file to write belongs.
void refuse_to_replace(const std::vector<fs::path>& inputs, const Display& display) {
  std::error_code absent;
  for (const std::string& target : {display.html, display.trace}) {
    if (target == "-" || !fs::is_regular_file(target, absent)) continue;
    const auto is_target = [&](const fs::path& input) { return fs::equivalent(input, target, absent); };
    if (std::ranges::any_of(inputs, is_target))
      throw Error(target + " is what was to be shown; name another file to write");
    if (collect::gpu::looks_like_core(target) || is_dump(target))
      throw Error(target + " is a dump, a core or a program; name the file to write first, and then what to show");
  }
  if (display.html != "-" && display.trace != "-" && is_same_place(display.html, display.trace))
    throw Error("--html and --trace need a file each");
}

void deliver(const std::string& target, const std::string& text, const char* hint, const Display& display) {
  target == "-" ? void(print(text)) : dump::save_text(target, text);
  if (display.html == "-" || display.trace == "-") return;
  render::Page page;
  page.line(fmt::format("Wrote {}. Open it {}", render::quoted(target), hint));
  print(page.text());
}

void write_files(const Display& display, auto make_html, auto make_trace) {
  if (!display.html.empty())
    deliver(display.html, make_html(render::HtmlOptions{"", Sources(), display.verbose}), "in a browser.", display);
  if (!display.trace.empty()) deliver(display.trace, make_trace(), "at https://ui.perfetto.dev", display);
}

}  // namespace

void draw(const dump::Dump& dump, const fs::path& path, const Display& display) {
  refuse_to_replace({path}, display);
  if (!display.trace.empty() && dump.process.pid == 0)
    throw Error(path.string() + ": a GPU core holds no times, so it has no trace; use --html");
  const dump::Verdict verdict = diagnose::diagnose(dump);
  const auto make_html = [&](render::HtmlOptions options) {
    options.report = render::report(dump, verdict, render::Detail::full, {{}, shown_path(path)});
    return render::html(dump, verdict, options);
  };
  write_files(display, make_html, [&] { return render::trace(dump, verdict); });
}

void draw(const Gathered& gathered, const Display& display) {
  refuse_to_replace(gathered.files, display);
  const auto make_html = [&](render::HtmlOptions options) {
    options.report = report_of(gathered, render::Detail::full, "");
    return render::job_html(gathered.job, examples_of(gathered), options);
  };
  write_files(display, make_html, [&] { return render::job_trace(gathered.job, examples_of(gathered)); });
}

}  // namespace cuhang::cli
