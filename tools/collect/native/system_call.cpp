#include "collect/native/system_call.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <string_view>

#include "collect/native/files.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

// What a call's leading arguments are.
enum class Subject { none, descriptor, path, folder_and_path, process };

struct KnownCall {
  long number;
  std::string_view name;
  Subject subject;
};

// clang-format off
#define NONE(call) KnownCall{SYS_##call, #call, Subject::none}
#define FD(call) KnownCall{SYS_##call, #call, Subject::descriptor}
#define PATH(call) KnownCall{SYS_##call, #call, Subject::path}
#define AT(call) KnownCall{SYS_##call, #call, Subject::folder_and_path}
constexpr auto known_calls = std::to_array<KnownCall>({
    NONE(futex), NONE(nanosleep), NONE(clock_nanosleep), NONE(sched_yield), NONE(restart_syscall), NONE(ppoll),
    NONE(pselect6), NONE(epoll_pwait), {SYS_wait4, "wait4", Subject::process}, NONE(waitid),
    NONE(rt_sigtimedwait), NONE(rt_sigsuspend),
    NONE(clone), NONE(exit), NONE(exit_group), NONE(mmap), NONE(munmap), NONE(mremap), NONE(mprotect), NONE(madvise),
    NONE(mlock), NONE(mlockall), NONE(msync), NONE(brk), NONE(sync), NONE(semop), NONE(semtimedop), NONE(msgrcv),
    NONE(msgsnd), NONE(mq_timedreceive), NONE(mq_timedsend), NONE(io_getevents), NONE(getrandom), NONE(membarrier),
    FD(read), FD(readv), FD(pread64), FD(preadv), FD(preadv2), FD(write), FD(writev), FD(pwrite64), FD(pwritev),
    FD(pwritev2), FD(ioctl), FD(flock), FD(fcntl), FD(close), FD(fsync), FD(fdatasync), FD(syncfs), FD(fstat),
    FD(fstatfs), FD(ftruncate), FD(fallocate), FD(lseek), FD(getdents64), FD(sendfile), FD(splice), FD(copy_file_range),
    FD(accept), FD(accept4), FD(connect), FD(recvfrom), FD(recvmsg), FD(recvmmsg), FD(sendto), FD(sendmsg), FD(sendmmsg),
    PATH(execve), PATH(chdir), PATH(statfs), PATH(truncate), PATH(getxattr), PATH(lgetxattr),
    AT(openat), AT(newfstatat), AT(statx), AT(faccessat), AT(readlinkat), AT(mkdirat), AT(unlinkat), AT(renameat),
    AT(renameat2), AT(linkat), AT(fchmodat), AT(utimensat),
    // These have one number on every architecture, and no name in older headers.
    {426, "io_uring_enter", Subject::none}, {435, "clone3", Subject::none}, {437, "openat2", Subject::folder_and_path},
    {439, "faccessat2", Subject::folder_and_path}, {441, "epoll_pwait2", Subject::none},
    {449, "futex_waitv", Subject::none},
#ifdef SYS_open  // Newer architectures have only the forms above.
    NONE(poll), NONE(select), NONE(epoll_wait), NONE(pause), NONE(fork), NONE(vfork),
    PATH(open), PATH(creat), PATH(stat), PATH(lstat), PATH(access), PATH(readlink), PATH(mkdir), PATH(rmdir),
    PATH(unlink), PATH(rename), PATH(link), PATH(chmod),
#endif
});
#undef NONE
#undef FD
#undef PATH
#undef AT
// clang-format on

const KnownCall* find_call(const KernelEntry& entry) {
  const auto* found = std::find_if(known_calls.begin(), known_calls.end(),
                                   [&](const KnownCall& call) { return call.number == entry.number; });
  return found == known_calls.end() ? nullptr : found;
}

std::string descriptor_target(pid_t tid, int descriptor) {
  return read_link(task_path(tid, descriptor == AT_FDCWD ? "cwd" : "fd/" + std::to_string(descriptor)));
}

std::string absolute_path(pid_t tid, int folder, const std::string& name) {
  if (name.empty()) return folder == AT_FDCWD ? "" : descriptor_target(tid, folder);
  std::filesystem::path path = descriptor_target(tid, folder);
  // ".." stays, since what comes before it may be a symbolic link.
  for (const auto& part : std::filesystem::path(name)) {
    if (part != ".") path /= part;
  }
  return path.string();
}

}  // namespace

// The file holds "running", "-1 SP PC", or "NUMBER ARGUMENT*6 SP PC".
std::optional<KernelEntry> read_kernel_entry(pid_t tid) {
  const std::string text = read_guarded(tid, record::Favour::Kind::syscall);
  const auto words = split(trim(text), ' ');
  if (words.size() < 3) return std::nullopt;
  const auto value = [&](std::size_t index) { return parse_number(words[index], 16).value_or(0); };
  KernelEntry entry{.stack_pointer = value(words.size() - 2), .program_counter = value(words.size() - 1)};
  const auto number = parse_number(words[0], 10);
  if (number && words.size() == entry.arguments.size() + 3) {
    entry.number = static_cast<long>(*number);
    for (std::size_t i = 0; i < entry.arguments.size(); ++i) entry.arguments.at(i) = value(i + 1);
  }
  return entry;
}

KernelEntry as_first_made(KernelEntry entry, std::string_view wait_channel) {
  const auto mentions = [&](std::string_view word) { return wait_channel.find(word) != std::string_view::npos; };
  if (entry.number != SYS_restart_syscall) return entry;
  if (mentions("futex")) entry.number = SYS_futex;
  if (mentions("nanosleep")) entry.number = SYS_clock_nanosleep;
#ifdef SYS_poll
  if (mentions("poll")) entry.number = SYS_poll;
#endif
  return entry;
}

std::string system_call_name(const KernelEntry& entry) {
  if (!entry.number) return {};
  const KnownCall* call = find_call(entry);
  return call != nullptr ? std::string(call->name) : "syscall " + std::to_string(*entry.number);
}

std::string system_call_file(const KernelEntry& entry, pid_t tid, const Memory& memory) {
  const KnownCall* call = find_call(entry);
  const auto descriptor = static_cast<int>(entry.arguments[0]);
  if (call != nullptr && (call->name == "read" || call->name == "readv") && descriptor == STDIN_FILENO)
    return "standard input";
  switch (call != nullptr ? call->subject : Subject::none) {
    case Subject::descriptor: return descriptor_target(tid, descriptor);
    case Subject::path: return absolute_path(tid, AT_FDCWD, memory.read_string(entry.arguments[0], PATH_MAX));
    case Subject::folder_and_path:
      return absolute_path(tid, descriptor, memory.read_string(entry.arguments[1], PATH_MAX));
    case Subject::process: return descriptor > 0 ? "process " + std::to_string(descriptor) : "";
    case Subject::none: break;
  }
  return {};
}

bool may_return_short(const KernelEntry& entry) {
  constexpr long io_uring_enter = 426;
  switch (entry.number.value_or(-1)) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_vmsplice:
    case SYS_copy_file_range:
    case SYS_getrandom:
    case SYS_recvmmsg: return true;
    case io_uring_enter: return static_cast<std::uint32_t>(entry.arguments[1]) != 0;  // It has submitted something.
    case SYS_io_getevents:
    case SYS_io_pgetevents: return entry.arguments[1] > 1;
    case SYS_recvfrom: return (entry.arguments[3] & MSG_WAITALL) != 0;
    case SYS_recvmsg: return (entry.arguments[2] & MSG_WAITALL) != 0;
    default: return false;
  }
}

bool may_end_late(const KernelEntry& entry, pid_t tid) {
  constexpr int harmless_milliseconds = 100;
  constexpr long io_uring_enter = 426;
  constexpr long epoll_pwait2 = 441;
  constexpr std::uint64_t may_have_timeout = 8;  // IORING_ENTER_EXT_ARG.
  const auto is_long = [&](std::uint64_t address) {
    const auto span = address == 0 ? std::nullopt : Memory(tid).read<timespec>(address);
    return span && (span->tv_sec > 0 || span->tv_nsec > harmless_milliseconds * 1'000'000L);
  };
  switch (entry.number.value_or(-1)) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait: return static_cast<int>(entry.arguments[3]) > harmless_milliseconds;
    case SYS_rt_sigtimedwait: return is_long(entry.arguments[2]);
    case epoll_pwait2:
    case SYS_semtimedop: return is_long(entry.arguments[3]);
    case SYS_io_getevents:
    case SYS_io_pgetevents: return is_long(entry.arguments[4]);
    case io_uring_enter: return (entry.arguments[3] & may_have_timeout) != 0;
    default: return false;
  }
}

// From signal(7). A socket's calls do so only if it has a timeout, and an ioctl does as its driver likes.
// CUDA goes on after a stop, as it must after Ctrl-Z.
bool may_fail_when_stopped(const KernelEntry& entry, pid_t tid) {
  constexpr auto always =
      std::to_array<std::string_view>({"epoll_wait", "epoll_pwait", "epoll_pwait2", "semop", "semtimedop",
                                       "rt_sigtimedwait", "io_getevents", "io_uring_enter"});
  const KnownCall* call = find_call(entry);
  if (call == nullptr) return entry.number.has_value();
  if (call->subject != Subject::descriptor) return std::ranges::count(always, call->name) != 0;
  const std::string file = descriptor_target(tid, static_cast<int>(entry.arguments[0]));
  return call->name == "ioctl" ? !file.starts_with("/dev/nv") : file.starts_with("socket:");
}

}  // namespace cuhang::collect::native
