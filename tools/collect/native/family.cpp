#include "collect/native/family.hpp"

#include <sys/wait.h>

#include <cstring>
#include <map>

#include "collect/native/files.hpp"
#include "collect/native/process.hpp"

namespace cuhang::collect::native {
namespace {

struct Entry {
  pid_t pid = 0;
  std::string name;
  int wait_status = 0;
};

// Not every kernel lists a process's children, so all processes are read: "PID (NAME) STATE PARENT ...".
std::multimap<pid_t, Entry> processes_by_parent() {
  constexpr std::size_t parent_field = 1;
  constexpr std::size_t status_field = 49;
  std::multimap<pid_t, Entry> all;
  for (const auto& entry : entries_of("/proc")) {
    const auto pid = static_cast<pid_t>(parse_number(entry.filename().native(), 10).value_or(0));
    const std::string text = pid == 0 ? "" : read_proc_file(proc_path(pid, "stat"));
    const std::size_t open = text.find('(');
    const std::size_t close = text.rfind(')');
    if (open == std::string::npos || close == std::string::npos) continue;
    const auto fields = split(trim(std::string_view(text).substr(close + 1)), ' ');
    if (fields.size() <= status_field) continue;
    const auto number = [&](std::size_t at) { return static_cast<int>(parse_number(fields[at], 10).value_or(0)); };
    all.emplace(number(parent_field), Entry{pid, text.substr(open + 1, close - open - 1), number(status_field)});
  }
  return all;
}

std::string ending_text(int status) {
  if (!WIFSIGNALED(status)) return "exited with status " + std::to_string(WEXITSTATUS(status));
  return "was killed by signal " + std::to_string(WTERMSIG(status)) + " (" + strsignal(WTERMSIG(status)) + ")";
}

}  // namespace

std::vector<dump::Child> list_descendants(pid_t pid, std::size_t most) {
  const auto all = processes_by_parent();
  std::vector<dump::Child> found;
  const auto add_children_of = [&](pid_t parent) {
    for (auto [next, end] = all.equal_range(parent); next != end && found.size() < most; ++next) {
      const Entry& entry = next->second;
      if (entry.name == "cuhang") continue;
      const dump::ProcessState state = process_state(entry.pid);
      const bool ended = state == dump::ProcessState::ended;
      found.push_back({entry.pid, parent, entry.name, state, ended ? ending_text(entry.wait_status) : ""});
    }
  };
  add_children_of(pid);
  for (std::size_t done = 0; done < found.size();) add_children_of(static_cast<pid_t>(found[done++].pid));
  return found;
}

}  // namespace cuhang::collect::native
