#include "collect/native/lineage.hpp"

#include <unistd.h>

#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"
#include "record/clock.hpp"

namespace cuhang::collect::native {
namespace {

// As proc(5) numbers them.
enum Field : std::size_t { state = 3, parent = 4, user_ticks = 14, system_ticks = 15, start_ticks = 22 };

std::uint64_t stat_field(pid_t tid, Field field) {
  const std::string text = read_proc_file(task_path(tid, "stat"));
  const auto fields = split(trim(std::string_view(text).substr(text.rfind(')') + 1)), ' ');
  return field - state < fields.size() ? parse_number(fields[field - state], 10).value_or(0) : 0;
}

double in_seconds(std::uint64_t ticks) {
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

std::vector<pid_t> ancestors_of(pid_t pid) {
  constexpr std::size_t most = 64;
  std::vector<pid_t> found;
  while ((pid = static_cast<pid_t>(stat_field(pid, parent))) != 0 && found.size() < most) found.push_back(pid);
  return found;
}

std::vector<std::string> command_of(pid_t pid) {
  const std::string command = read_proc_file(proc_path(living_task(pid), "cmdline"));
  const auto words = split(command, '\0');
  return {words.begin(), words.end()};
}

double age_of(pid_t pid) {
  const std::uint64_t started = stat_field(pid, start_ticks);
  const double uptime = static_cast<double>(record::read_clock(CLOCK_BOOTTIME)) / record::second;
  return started == 0 ? 0 : uptime - in_seconds(started);
}

double thread_seconds(pid_t tid) { return in_seconds(stat_field(tid, user_ticks) + stat_field(tid, system_ticks)); }

}  // namespace cuhang::collect::native
