#include "collect/native/locks.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <sstream>

#include "collect/native/demangle.hpp"
#include "collect/native/symbol_table.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

// How glibc's pthread_mutex_t begins on every 64-bit machine.
struct Mutex {
  std::uint32_t word;
  std::uint32_t depth;
  pid_t owner;
  std::uint32_t users;
  std::uint32_t kind;
};

// A condition variable or a semaphore can have the same first word, so the rest must fit as well.
bool is_contended(const Mutex& mutex) {
  constexpr std::uint32_t locked_with_waiters = 2;
  constexpr std::uint32_t kinds_end = 1024;
  constexpr std::uint32_t most_plausible = 1 << 16;
  const bool word_is_owner = mutex.word == (FUTEX_WAITERS | mutex.owner);  // Robust, or inheriting priority.
  return (mutex.word == locked_with_waiters || word_is_owner) && mutex.owner > 0 && mutex.users != 0 &&
         mutex.users < most_plausible && mutex.depth < most_plausible && mutex.kind < kinds_end;
}

// In a forked child, the owner of an inherited mutex is a thread of the parent.
bool is_live_thread(pid_t id, pid_t neighbour) {
  const auto has_id = [&](pid_t tid) { return read_task_status(tid).value_or(TaskStatus{}).own_id == id; };
  return read_task_status(id) || std::ranges::any_of(list_tasks(neighbour), has_id);
}

std::optional<dump::Lock> futex_lock(const KernelEntry& entry, pid_t tid, const Memory& memory) {
  const int operation = static_cast<int>(entry.arguments[1]) & FUTEX_CMD_MASK;
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET && operation != FUTEX_LOCK_PI) return std::nullopt;
  std::ostringstream address;
  address << "0x" << std::hex << entry.arguments[0];
  const auto mutex = memory.read<Mutex>(entry.arguments[0]);
  if (mutex && is_contended(*mutex) && is_live_thread(mutex->owner, tid))
    return dump::Lock{"mutex", address.str(), mutex->owner};
  return dump::Lock{"futex", address.str()};
}

// A holder's line is "7: FLOCK ADVISORY WRITE 4121 08:01:INODE 0 EOF". Its waiters follow, with "->" after the number.
std::optional<std::int64_t> file_lock_holder(ino_t inode, pid_t waiter) {
  std::istringstream table(read_proc_file("/proc/locks"));
  std::int64_t holder = 0;
  for (std::string line; std::getline(table, line);) {
    const std::size_t arrow = line.find("->");
    std::istringstream words(line.substr(arrow == std::string::npos ? line.find(':') + 1 : arrow + 2));
    std::string skipped;
    std::string file;
    std::int64_t pid = 0;
    words >> skipped >> skipped >> skipped >> pid >> file;
    if (arrow == std::string::npos) {
      holder = pid;
    } else if (pid == waiter && holder > 0 && file.ends_with(":" + std::to_string(inode))) {
      return holder;
    }
  }
  return std::nullopt;
}

dump::Lock file_lock(const KernelEntry& entry, pid_t tid) {
  const std::string link = task_path(tid, "fd/" + std::to_string(static_cast<int>(entry.arguments[0])));
  dump::Lock lock{"file lock", read_link(link)};
  struct stat file {};
  const auto status = read_task_status(tid);
  if (status && stat(link.c_str(), &file) == 0) lock.owner = file_lock_holder(file.st_ino, status->process);
  return lock;
}

// Zeroed variables run on past the end of the module's file, into a mapping with no name.
const LoadedModule* module_of_variable(std::uint64_t address, const std::vector<Mapping>& mappings,
                                       const std::vector<LoadedModule>& modules) {
  if (const LoadedModule* module = find_containing(modules, address)) return module;
  const Mapping* mapping = find_containing(mappings, address);
  if (mapping == nullptr || mapping == mappings.data() || mapping[-1].end != mapping->begin) return nullptr;
  return find_containing(modules, mapping[-1].begin);
}

}  // namespace

std::optional<dump::Lock> awaited_lock(const KernelEntry& entry, pid_t tid, const Memory& memory) {
  const auto command = static_cast<int>(entry.arguments[1]);
  if (entry.number == SYS_futex) return futex_lock(entry, tid, memory);
  if (entry.number == SYS_flock || (entry.number == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW)))
    return file_lock(entry, tid);
  return std::nullopt;
}

std::string mutex_name(const std::string& address_text, pid_t pid, const std::vector<Mapping>& mappings,
                       const std::vector<LoadedModule>& modules) {
  const std::uint64_t address = parse_number(address_text, 16).value_or(0);
  const LoadedModule* module = module_of_variable(address, mappings, modules);
  if (module == nullptr) return address_text;
  const auto variable = find_variable(ModuleFinder(pid).find({module->path, module->build_id}), address - module->bias);
  if (!variable) return address_text;
  return demangle(variable->name) + (variable->offset == 0 ? "" : "+" + std::to_string(variable->offset));
}

}  // namespace cuhang::collect::native
