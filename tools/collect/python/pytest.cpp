#include "collect/python/pytest.hpp"

#include "collect/native/tasks.hpp"
#include "collect/python/exports.hpp"

namespace cuhang::collect::python {
namespace {

constexpr std::string_view assignment = "PYTEST_CURRENT_TEST=";
constexpr std::size_t most_variables = 4096;
constexpr std::size_t longest_name = 4096;

// A program that refers to the variable holds the live copy of it, and libc's own is then never set.
std::uint64_t find_environment(pid_t pid, const native::Memory& memory) {
  const std::string program = native::read_link(native::proc_path(native::living_task(pid), "exe"));
  std::vector<native::Mapping> mappings = native::read_mappings(pid);
  std::erase_if(mappings, [&](const native::Mapping& mapping) {
    const std::string name = mapping.path.substr(mapping.path.rfind('/') + 1);
    return !name.starts_with("libc.so") && !name.starts_with("libc-") && program != mapping.path &&
           program != mapping.path + " (deleted)";
  });
  for (const native::LoadedModule& module : native::find_modules(mappings, memory)) {
    const Exports exports(memory, module);
    for (const char* name : {"__environ", "environ"}) {
      const std::uint64_t variable = exports.find(name);
      if (const auto list = variable == 0 ? 0 : memory.read<std::uint64_t>(variable).value_or(0)) return list;
    }
  }
  return 0;
}

}  // namespace

// /proc/PID/environ shows only what the process started with.
std::string current_test(pid_t pid) {
  const native::Memory memory(pid);
  const std::uint64_t list = find_environment(pid, memory);
  for (std::size_t i = 0; list != 0 && i < most_variables; ++i) {
    const std::uint64_t entry = memory.read<std::uint64_t>(list + i * sizeof entry).value_or(0);
    if (entry == 0) break;
    if (memory.read_string(entry, assignment.size()) == assignment)
      return memory.read_string(entry + assignment.size(), longest_name);
  }
  return "";
}

}  // namespace cuhang::collect::python
