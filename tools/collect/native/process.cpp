#include "collect/native/process.hpp"

#include <sys/utsname.h>

#include <string>

#include "collect/native/lineage.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

void describe_machine(dump::Process& process) {
  utsname machine{};
  if (uname(&machine) != 0) return;
  process.host = machine.nodename;
  process.system = std::string(machine.sysname) + " " + machine.release + " " + machine.machine;
}

void describe_program(pid_t pid, dump::Process& process) {
  if (std::string name = read_task_name(pid); !name.empty()) process.name = std::move(name);
  if (auto words = command_of(pid); !words.empty()) process.command = std::move(words);
}

}  // namespace

dump::ProcessState process_state(pid_t pid) {
  auto state = dump::ProcessState::ended;
  for (const pid_t tid : list_tasks(pid)) {
    const auto status = read_task_status(tid);
    if (!status || status->ended()) continue;
    if (!status->stopped()) return dump::ProcessState::running;
    state = dump::ProcessState::stopped;
  }
  return state;
}

void describe_process(pid_t pid, dump::Process& process) {
  describe_machine(process);
  describe_program(pid, process);
  process.state = process_state(pid);
}

}  // namespace cuhang::collect::native
