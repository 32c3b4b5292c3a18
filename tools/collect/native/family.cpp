#include "collect/native/family.hpp"

#include <sys/wait.h>

#include <cstring>
#include <map>

#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/native/process.hpp"

namespace cuhang::collect::native {
namespace {

// Not every kernel lists a process's children, so all processes are read.
auto processes_by_parent() {
  std::multimap<pid_t, std::pair<pid_t, Standing>> all;
  for (const auto& entry : entries_of("/proc")) {
    const auto pid = static_cast<pid_t>(parse_number(entry.filename().native(), 10).value_or(0));
    const Standing standing = pid == 0 ? Standing{} : standing_of(pid);
    if (standing.parent != 0) all.emplace(standing.parent, std::pair(pid, standing));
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
      const auto& [child, entry] = next->second;
      if (entry.name == "cuhang") continue;
      const dump::ProcessState state = process_state(child);
      const bool ended = state == dump::ProcessState::ended;
      found.push_back({child, parent, entry.name, state, ended ? ending_text(entry.wait_status) : ""});
    }
  };
  add_children_of(pid);
  for (std::size_t done = 0; done < found.size();) add_children_of(static_cast<pid_t>(found[done++].pid));
  return found;
}

}  // namespace cuhang::collect::native
