#include "collect/python/runtime.hpp"

#include <algorithm>
#include <vector>

#include "collect/native/files.hpp"
#include "collect/native/maps.hpp"
#include "collect/native/tasks.hpp"
#include "collect/python/exports.hpp"

namespace cuhang::collect::python {
namespace {

using cuhang::python::Support;
using native::LoadedModule;

const LoadedModule* module_with(const std::vector<LoadedModule>& modules, const native::Memory& memory,
                                std::string_view symbol) {
  const auto found = std::ranges::find_if(modules, [&](const auto& one) { return Exports(memory, one).find(symbol); });
  return found == modules.end() ? nullptr : &*found;
}

// An executable that embeds libpython may hold the live copy of any variable that it refers to.
Build identify_in(const LoadedModule& interpreter, const LoadedModule& executable, const native::Memory& memory) {
  const Exports first(memory, executable);
  const Exports second(memory, interpreter);
  return cuhang::python::identify(memory, [&](std::string_view name) {
    const Address address = first.find(name);
    return address != 0 ? address : second.find(name);
  });
}

// Before 3.11 the patch release is written only in a static buffer, near the module's end, as in
// "3.9.18 (main, ..." or "3.9.23 | packaged by ...".
std::string with_patch_release(const std::string& series, const LoadedModule& module, const native::Memory& memory) {
  constexpr Address reach = 1 << 20;
  constexpr Address page = 4096;
  const Address begin = (module.end - std::min(reach, module.end - module.begin)) / page * page;
  std::string data(2 * reach, '\0');
  for (std::size_t at = 0; at < data.size(); at += page) memory.read(begin + at, &data[at], page);  // There are holes.
  const std::string prefix = series + '.';
  for (auto at = data.find(prefix); at != std::string::npos; at = data.find(prefix, at + 1)) {
    const auto end = data.find_first_not_of("0123456789", at + prefix.size());
    if (end == std::string::npos) break;
    const std::string_view rest = std::string_view(data).substr(end);
    const bool banner = rest.starts_with(" (") || rest.starts_with(" | ");
    if (banner && end - at <= prefix.size() + 2) return data.substr(at, end - at);
  }
  return series;
}

std::string version_text(const Build& build, const LoadedModule& module, const native::Memory& memory) {
  if (build.version == 0) return "";
  const std::string series = std::to_string(build.major_version()) + '.' + std::to_string(build.minor_version());
  if (build.minor_version() < 11) return with_patch_release(series, module, memory);
  return series + '.' + std::to_string(build.micro_version()) + (build.layout.free_threaded ? "t" : "");
}

std::string obstacle(const Build& build, const std::string& version) {
  const std::string name = "Python " + version;
  switch (build.support) {
    case Support::supported: return "";
    case Support::debug_build: return name + " is a debug build";
    case Support::unknown_layout: return name + " does not lay out its objects as CPython does";
    case Support::unknown_version:
      if (build.is_preview()) return name + " is an alpha or beta release";
      if (!version.empty()) return name + " is not CPython 3.9 to 3.14";
      break;
    case Support::no_cpython: break;
  }
  return "the interpreter is not CPython 3.9 to 3.14";
}

}  // namespace

Runtime find_runtime(pid_t pid, const native::Memory& memory) {
  const std::vector<LoadedModule> modules = native::find_modules(native::read_mappings(pid), memory);
  const LoadedModule* interpreter = module_with(modules, memory, "Py_GetVersion");
  if (!interpreter) interpreter = module_with(modules, memory, "PyPy_GetVersion");
  if (!interpreter) return {};

  const std::string program = native::read_link(native::proc_path(native::living_task(pid), "exe"));
  const auto executable = std::ranges::find_if(
      modules, [&](const LoadedModule& one) { return program == one.path || program == one.path + " (deleted)"; });
  Runtime runtime{.build = identify_in(*interpreter, executable == modules.end() ? *interpreter : *executable, memory)};
  runtime.version = version_text(runtime.build, *interpreter, memory);
  if (const std::string reason = obstacle(runtime.build, runtime.version); !reason.empty()) {
    runtime.note = "no Python stacks: " + reason;
  }
  return runtime;
}

}  // namespace cuhang::collect::python
