#include "collect/surroundings.hpp"

#include <algorithm>
#include <filesystem>

#include "collect/machine.hpp"
#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/process.hpp"
#include "collect/reading.hpp"
#include "dump/owners.hpp"

namespace cuhang::collect {
namespace {

// An interpreter goes by the script or module that it runs.
std::string program_name(const dump::Process& process) {
  if (process.command.empty()) return process.name;
  std::string program = dump::file_name(process.command.front());
  for (auto word = process.command.begin() + 1;
       program.starts_with("python") && word != process.command.end() && *word != "-c"; ++word) {
    if (word->ends_with(".py") || word[-1] == "-m") return dump::file_name(*word);
  }
  return program;
}

}  // namespace

void name_process(dump::Dump& dump, pid_t pid) {
  native::describe_process(pid, dump.process);
  if (pid == 0) dump.process.state = dump::ProcessState::ended;
  dump.process.name = program_name(dump.process);
}

void add_surroundings(dump::Dump& dump, pid_t pid) {
  name_process(dump, pid);
  add_machine(dump, pid);
  std::error_code gone;
  if (const auto library = std::filesystem::canonical(dump.driver.library, gone); !gone) dump.driver.library = library;
  if (!dump.process.recorded) dump.settings.environment = relevant_environment(native::environment_of(pid));
}

std::string variable_of(pid_t pid, const std::string& name) {
  const std::string block = native::environment_of(pid);
  for (const std::string_view assignment : native::split(block, '\0')) {
    if (assignment.starts_with(name + "=")) return std::string(assignment.substr(name.size() + 1));
  }
  return "";
}

bool is_preloaded(pid_t pid) { return variable_of(pid, "LD_PRELOAD").find("libcuhang") != std::string::npos; }

}  // namespace cuhang::collect
