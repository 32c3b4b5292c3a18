#include "collect/native/lineage.hpp"

#include <unistd.h>

#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"
#include "record/clock.hpp"

namespace cuhang::collect::native {
namespace {

double in_seconds(std::uint64_t ticks) {
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

// "PID (NAME) STATE PARENT ...", whose fields proc(5) numbers from 1.
Standing standing_of(pid_t tid) {
  const std::string text = read_proc_file(task_path(tid, "stat"));
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return {};
  const auto fields = split(trim(std::string_view(text).substr(close + 1)), ' ');
  const auto field = [&](std::size_t number) {
    return number - 3 < fields.size() ? parse_number(fields[number - 3], 10).value_or(0) : 0;
  };
  return {text.substr(open + 1, close - open - 1), static_cast<pid_t>(field(4)), in_seconds(field(14) + field(15)),
          in_seconds(field(22)), static_cast<int>(field(52))};
}

std::vector<pid_t> ancestors_of(pid_t pid) {
  constexpr std::size_t most = 64;
  std::vector<pid_t> found;
  while ((pid = standing_of(pid).parent) != 0 && found.size() < most) found.push_back(pid);
  return found;
}

std::vector<std::string> command_of(pid_t pid) {
  const std::string command = read_proc_file(proc_path(living_task(pid), "cmdline"));
  const auto words = split(command, '\0');
  return {words.begin(), words.end()};
}

std::string environment_of(pid_t pid) { return read_proc_file(proc_path(pid, "environ")); }

double age_of(pid_t pid) {
  const double started = standing_of(pid).started_at;
  const double uptime = static_cast<double>(record::read_clock(CLOCK_BOOTTIME)) / record::second;
  return started == 0 ? 0 : uptime - started;
}

}  // namespace cuhang::collect::native
