// The thread is cloned, since pthread_create needs the locks of malloc and of the loader, which a stuck thread may
// hold. Its descriptors are its own, and its thread-local variables are the watchdog's, so it makes system calls
// directly.
#include "watchdog/attendant.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <string_view>

#include "record/shared.hpp"
#include "watchdog/clones.hpp"
#include "watchdog/thread_hold.hpp"

namespace cuhang::watchdog {
namespace {

using record::Favour;

constexpr std::uint64_t page = 4096;

// An address that cannot be read makes it fail, and raises no signal.
bool send_packet(int line, const void* bytes, std::size_t size) {
  return syscall(SYS_sendto, line, bytes, size, MSG_NOSIGNAL, nullptr, 0) >= 0;
}

void send_memory(int line, std::uint64_t address, std::uint64_t size) {
  for (std::uint64_t count = 0; size != 0; address += count, size -= count) {
    count = std::min(size, page - address % page);
    if (!send_packet(line, reinterpret_cast<const void*>(address), count)) return;
  }
}

void send_file(int line, pid_t thread, std::string_view entry) {
  std::array<char, page> text{"/proc/self/task/"};
  std::ranges::copy(entry, std::to_chars(&text[sizeof "/proc/self/task"], &text[64], thread).ptr);
  const long file = syscall(SYS_openat, AT_FDCWD, text.data(), O_RDONLY);
  for (long size = 0; (size = syscall(SYS_read, file, text.data(), text.size())) > 0;)
    send_packet(line, text.data(), size);
  syscall(SYS_close, file);
}

void grant(int line, const Favour& favour) {
  switch (favour.kind) {
    case Favour::Kind::memory: return send_memory(line, favour.address, favour.size);
    case Favour::Kind::maps: return send_file(line, favour.thread, "/maps");
    case Favour::Kind::syscall: return send_file(line, favour.thread, "/syscall");
    case Favour::Kind::wait_channel: return send_file(line, favour.thread, "/wchan");
    case Favour::Kind::hold:
      if (const ucontext_t* context = hold_thread(favour.thread))
        send_memory(line, reinterpret_cast<std::uintptr_t>(&context->uc_mcontext), sizeof context->uc_mcontext);
      return;
    case Favour::Kind::release:
      if (release_thread()) send_packet(line, "", 1);
      return;
  }
}

}  // namespace

void Attendant::answer(pid_t collector) {
  const std::uint32_t call = record::load(attendance_.wanted);
  if (call == answered_ || record::load(thread_) != 0) return;
  answered_ = call;
  collector_ = collector;
  constexpr int thread_with_own_descriptors = CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                                              CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_UNTRACED;
  if (collector == 0 || __clone(run, stack_.end(), thread_with_own_descriptors, this, &thread_, nullptr, &thread_) < 0)
    record::store(attendance_.refused, call);
}

// The address comes from the record, so only the kernel's word on who listens there counts.
int Attendant::meet_collector() const {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(attendance_.address, &address.sun_path[1]);
  const std::size_t size = offsetof(sockaddr_un, sun_path) + 1 + std::strlen(&address.sun_path[1]);
  const int line = static_cast<int>(syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0));
  ucred peer{};
  socklen_t peer_size = sizeof peer;
  const bool is_collector = syscall(SYS_connect, line, &address, size) == 0 &&
                            syscall(SYS_getsockopt, line, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
                            peer.pid == collector_;
  return is_collector && syscall(SYS_fcntl, line, F_SETFL, 0) == 0 ? line : -1;
}

int Attendant::run(void* self) {
  auto& attendant = *static_cast<Attendant*>(self);
  syscall(SYS_prctl, PR_SET_NAME, "cuhang-attend", 0, 0, 0);
  close_from(0);
  const int line = attendant.meet_collector();
  if (line < 0) record::store(attendant.attendance_.refused, attendant.answered_);
  for (Favour favour{}; syscall(SYS_read, line, &favour, sizeof favour) == sizeof favour;) {
    grant(line, favour);
    send_packet(line, "", 0);
  }
  release_thread();
  return 0;
}

}  // namespace cuhang::watchdog
