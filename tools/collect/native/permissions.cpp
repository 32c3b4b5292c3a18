#include "collect/native/permissions.hpp"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "collect/native/files.hpp"

namespace cuhang::collect::native {
namespace {

// Tries them with no valid argument, in a child that sends no SIGCHLD and leaves no core.
bool are_survived(std::initializer_list<long> calls) {
  if (labelled_amount(read_proc_file("/proc/self/status"), "Seccomp") == 0) return true;
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    for (const long call : calls) syscall(call, -1, 0, 0, 0, 0, 0);
    _exit(0);
  }
  int status = 0;
  while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR) {
  }
  return status == 0;
}

template <class Id>
std::vector<Id> ids_in(std::string_view status, std::string_view label, char separator) {
  std::vector<Id> ids;
  for (const std::string_view line : split(status, '\n')) {
    if (!line.starts_with(label)) continue;
    for (const std::string_view word : split(trim(line.substr(label.size())), separator)) {
      if (const auto id = parse_number(word, 10)) ids.push_back(static_cast<Id>(*id));
    }
  }
  return ids;
}

}  // namespace

bool is_proc_foreign() {
  static const bool foreign = ids_in<pid_t>(read_proc_file("/proc/self/status"), "NSpid:", '\t').size() > 1;
  return foreign;
}

std::uint64_t own_pid_namespace() {
  struct stat space {};
  return stat("/proc/self/ns/pid", &space) == 0 ? space.st_ino : 0;
}

bool may_call_ptrace() {
  static const bool may = !is_proc_foreign() && are_survived({SYS_ptrace});
  return may;
}

bool may_call_process_vm_readv() {
  static const bool may = !is_proc_foreign() && are_survived({SYS_process_vm_readv});
  return may;
}

bool may_call_attendant() {
  return are_survived({SYS_socket, SYS_bind, SYS_listen, SYS_getsockname, SYS_accept4, SYS_connect, SYS_getsockopt,
                       SYS_sendto, SYS_recvfrom, SYS_timer_create, SYS_timer_settime, SYS_timer_delete});
}

// The effective ids, which follow the real ones.
User user_of(pid_t pid) {
  const std::string status = read_proc_file(proc_path(pid, "status"));
  const auto users = ids_in<uid_t>(status, "Uid:", '\t');
  const auto groups = ids_in<gid_t>(status, "Gid:", '\t');
  if (users.size() < 2 || groups.size() < 2) return {};
  return {users[1], groups[1], ids_in<gid_t>(status, "Groups:", ' ')};
}

// The right to trace stays. Linux forgets the signal for a parent's death when an id changes.
bool open_files_as(const User& user) {
  if (geteuid() != 0 || user.id == 0) return true;
  int death_signal = 0;
  prctl(PR_GET_PDEATHSIG, &death_signal);
  setgroups(user.other_groups.size(), user.other_groups.data());
  setfsgid(user.group);
  setfsuid(user.id);
  prctl(PR_SET_PDEATHSIG, death_signal);
  return static_cast<uid_t>(setfsuid(user.id)) == user.id;
}

}  // namespace cuhang::collect::native
