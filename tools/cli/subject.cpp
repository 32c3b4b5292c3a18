#include "cli/subject.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collect/native/family.hpp"
#include "collect/native/lineage.hpp"
#include "collect/record_mapping.hpp"
#include "dump/error.hpp"
#include "dump/owners.hpp"

namespace cuhang::cli {
namespace {

constexpr std::size_t most_searched = 4096;

bool is_cuhang_run(pid_t pid) {
  const std::vector<std::string> words = collect::native::command_of(pid);
  return words.size() > 2 && dump::file_name(words[0]) == "cuhang" && words[1] == "run";
}

}  // namespace

std::vector<pid_t> watched_descendants(pid_t pid) {
  std::vector<pid_t> watched;
  for (const dump::Child& child : collect::native::list_descendants(pid, most_searched)) {
    try {
      if (collect::RecordMapping::of_live(static_cast<pid_t>(child.pid)))
        watched.push_back(static_cast<pid_t>(child.pid));
    } catch (const Error&) {
      continue;  // Another release made its record.
    }
  }
  return watched;
}

pid_t process_meant_by(pid_t pid) {
  if (!is_cuhang_run(pid)) return pid;
  // Its guard is a copy of it.
  for (const pid_t ancestor : collect::native::ancestors_of(pid)) {
    if (!is_cuhang_run(ancestor)) break;
    pid = ancestor;
  }
  const std::vector<pid_t> watched = watched_descendants(pid);
  if (watched.size() > 1)
    throw Error(
        fmt::format("process {} is a cuhang run; name one of its processes: {}", pid, fmt::join(watched, ", ")));
  if (!watched.empty()) return watched.front();
  const std::vector<dump::Child> command = collect::native::list_descendants(pid, 1);
  return command.empty() ? pid : static_cast<pid_t>(command.front().pid);
}

}  // namespace cuhang::cli
