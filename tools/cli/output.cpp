#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "cli/attaching.hpp"
#include "cli/environment.hpp"
#include "cli/log.hpp"
#include "cli/terminal.hpp"
#include "collect/native/files.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/json.hpp"
#include "render/machine.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

// How to call the program: by its name if it is on the path, else by the path in one of the other folders.
std::string command_for(const std::string& name, const std::string& search_path,
                        const std::vector<fs::path>& elsewhere) {
  const auto holds = [&](const fs::path& folder) { return collect::native::is_program(folder / name); };
  if (std::ranges::any_of(collect::native::split(search_path, ':'), holds)) return name;
  const auto found = std::ranges::find_if(elsewhere, holds);
  if (found == elsewhere.end()) return "";
  const std::string path = shown_path((*found / name).lexically_normal());
  return render::quoted(path == name ? "./" + name : path);
}

std::vector<fs::path> folders_near_library(const dump::Dump& dump) {
  for (const dump::Module& module : dump.code.modules) {
    const fs::path path = module.path;
    if (path.filename().string().starts_with("libcuhang")) return {path.parent_path(), path.parent_path() / "../bin"};
  }
  return {};
}

}  // namespace

std::string shown_path(const fs::path& path) {
  std::error_code failure;
  const std::string relative = fs::proximate(path, failure);
  return failure || relative.starts_with("..") ? path.string() : relative;
}

render::Footer footer_for(const dump::Dump& dump, const dump::Verdict& verdict, const fs::path& path, pid_t pid,
                          const std::string& search_path, render::Detail detail) {
  render::Footer footer{{}, path.empty() ? "" : shown_path(path)};
  const std::string tool = command_for("cuhang", search_path, folders_near_library(dump));
  if (const auto step = step_inside(dump, verdict, tool, footer.dump_path, pid)) footer.steps.push_back(*step);
  if (render::is_for_vendor(verdict) && !tool.empty() && pid != 0)
    footer.steps.push_back({tool + " doctor", "tries the driver without the program"});
  if (detail == render::Detail::brief && !path.empty()) {
    const std::string folder =
        footer.dump_path.starts_with("cuhang-dumps/") ? "" : " " + render::quoted(shown_path(path.parent_path()));
    if (!tool.empty()) footer.steps.push_back({tool + " show" + folder, "adds every thread's stack"});
  }
  return footer;
}

render::Footer footer_for_job(const dump::Dump& example, const fs::path& folder, const std::string& search_path,
                              render::Detail detail) {
  render::Footer footer{{}, shown_path(folder)};
  const std::string tool = command_for("cuhang", search_path, folders_near_library(example));
  if (detail == render::Detail::brief && !tool.empty())
    footer.steps.push_back({tool + " show " + render::quoted(footer.dump_path), "adds the stacks"});
  return footer;
}

void announce_report(const dump::Dump& dump, const dump::Verdict& verdict, const fs::path& path,
                     const std::string& search_path) {
  const render::Footer footer = footer_for(dump, verdict, path, 0, search_path, render::Detail::brief);
  announce(LogLevel::error, render::report(dump, verdict, render::Detail::brief, footer));
}

void print(const dump::Dump& dump, const fs::path& path, pid_t pid, const Display& display) {
  const dump::Verdict verdict = diagnose::diagnose(dump);
  const render::Detail detail = display.verbose ? render::Detail::verbose : render::Detail::full;
  if (display.json) {
    print(dump::to_json(dump, verdict));
  } else {
    print_page(render::report(dump, verdict, detail, footer_for(dump, verdict, path, pid, own_variable("PATH"), detail),
                              names_for_stdout()));
  }
}

bool print(const std::string& text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) fail_with_errno("cannot write to stdout");
  return written;
}

bool print_page(const std::string& text) { return print(styled_for(STDOUT_FILENO, text)); }

}  // namespace cuhang::cli
