#include "collect/native/usage.hpp"

#include <ctime>

#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"
#include "record/clock.hpp"

namespace cuhang::collect::native {

std::optional<dump::Usage> usage_of(pid_t pid) {
  clockid_t clock{};
  timespec cpu{};
  if (pid == 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &cpu) != 0) return std::nullopt;
  const std::string traffic = read_proc_file(proc_path(pid, "io"));
  return dump::Usage{.cpu_seconds = static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) / record::second,
                     .resident_bytes = labelled_amount(read_proc_file(proc_path(living_task(pid), "status")), "VmRSS"),
                     .read_bytes = labelled_amount(traffic, "rchar"),
                     .written_bytes = labelled_amount(traffic, "wchar")};
}

}  // namespace cuhang::collect::native
