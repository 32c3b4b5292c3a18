// What this process may do to another, and what it should not.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace cuhang::collect::native {

// False where the call would end this process, as under some seccomp filters, or would reach the wrong one, because
// /proc numbers the processes of another pid namespace. The call may still be refused.
bool may_call_ptrace();
bool may_call_process_vm_readv();

// False if a filter kills for a call that the attendant needs. A collector has inherited the program's filters.
bool may_call_attendant();

// Whether /proc is there, and was mounted for another pid namespace than this process's.
bool is_proc_foreign();

// Zero without /proc.
std::uint64_t own_pid_namespace();

struct User {
  uid_t id = 0;
  gid_t group = 0;
  std::vector<gid_t> other_groups;
};

// Root if there is no such process.
User user_of(pid_t pid);

// From now on root opens only the files that this user could. Returns whether that holds.
bool open_files_as(const User& user);

}  // namespace cuhang::collect::native
