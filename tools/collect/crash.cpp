#include "collect/crash.hpp"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "collect/native/maps.hpp"
#include "collect/native/tasks.hpp"
#include "collect/native/threads.hpp"

namespace cuhang::collect {
namespace {

using native::labelled_amount;
using native::read_proc_file;

std::optional<std::uint64_t> limit_of(pid_t pid, decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  if (prlimit(pid, resource, nullptr, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

// The lowest on the way up from its control group, in either version of those. Version 1 writes none as a huge number.
std::optional<std::uint64_t> group_limit_of(pid_t pid) {
  constexpr std::uint64_t none = 1ULL << 62;
  std::uint64_t lowest = none;
  const std::string groups = read_proc_file(native::proc_path(pid, "cgroup"));
  for (const std::string_view line : native::split(groups, '\n')) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string_view::npos) continue;
    const std::filesystem::path root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::filesystem::path group = line.substr(line.find(':', line.find(':') + 1) + 1);;
         group = group.parent_path()) {
      const std::string limit =
          read_proc_file(root / group.relative_path() / (unified ? "memory.max" : "memory.limit_in_bytes"));
      lowest = std::min(lowest, native::parse_number(native::trim(limit), 10).value_or(none));
      if (!group.has_relative_path()) break;
    }
  }
  return lowest < none ? std::optional(lowest) : std::nullopt;
}

dump::Room room_of(pid_t pid) {
  const std::string status = read_proc_file(native::proc_path(pid, "status"));
  const std::string machine = read_proc_file("/proc/meminfo");
  return {limit_of(pid, RLIMIT_STACK),          limit_of(pid, RLIMIT_AS),
          limit_of(pid, RLIMIT_DATA),           group_limit_of(pid),
          labelled_amount(status, "VmPeak"),    labelled_amount(status, "VmRSS"),
          labelled_amount(machine, "MemTotal"), labelled_amount(machine, "MemAvailable"),
          labelled_amount(machine, "SwapFree")};
}

// After an overflow the stack pointer lies below its stack, in a gap or a guard page.
dump::Fault fault_of(const record::Crash& noted, const std::vector<native::Mapping>& mappings, pid_t pid) {
  const auto stack = std::ranges::find_if(mappings, [&](const native::Mapping& mapping) {
    constexpr std::uint64_t largest_guard = 64 * 1024;
    const bool is_stack = noted.thread == pid ? mapping.path == "[stack]" : mapping.end - mapping.begin > largest_guard;
    return mapping.end > noted.stack_pointer && is_stack;
  });
  if (stack == mappings.end()) return {noted.fault_address, noted.stack_pointer};
  return {noted.fault_address, noted.stack_pointer, stack->begin, stack->end};
}

RawSite backtrace_of(const record::Crash& noted, pid_t pid) {
  const std::vector<native::LoadedModule> modules = native::loaded_modules(pid);
  RawSite site;
  for (const std::uint64_t address : noted.addresses) {
    if (address == 0 && !site.native.empty()) break;
    site.native.push_back(native::locate(address, modules));
  }
  return site;
}

}  // namespace

void add_crash(Reading& reading, const record::Crash& noted, pid_t pid) {
  dump::Crash& crash = reading.dump.crash.emplace(
      dump::Crash{.signal = noted.signal, .code = noted.code, .thread = noted.thread, .room = room_of(pid)});
  if (noted.code <= 0) {
    crash.sender = noted.sender;
    crash.sender_name = native::read_task_name(noted.sender);
  } else if (noted.code != SI_KERNEL && noted.signal != SIGTRAP && noted.signal != SIGSYS) {
    crash.fault = fault_of(noted, native::read_mappings(pid), pid);
  }
  crash.stack = reading.sites.size();
  reading.sites.push_back(backtrace_of(noted, pid));
  reading.dump.code.stacks.resize(reading.sites.size());
}

}  // namespace cuhang::collect
