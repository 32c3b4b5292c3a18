#include "collect/native/attendant.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

#include "collect/native/maps.hpp"
#include "collect/native/permissions.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {
namespace {

using record::Favour;

constexpr record::Nanoseconds patience = 3 * record::second;

struct Expectation {
  pid_t pid = 0;
  pid_t collector = 0;
  record::Attendance* attendance = nullptr;
  record::Doorbell* doorbell = nullptr;
  Descriptor listener;
  std::array<char, sizeof record::Attendance::address> address{};
};

Expectation expected;

Descriptor accept_from(pid_t own_id) {
  for (;;) {
    Descriptor line(accept4(expected.listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!line || (getsockopt(line.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == own_id))
      return line;
  }
}

Descriptor call_attendant() {
  const auto process = read_task_status(expected.pid);
  if (!process) return {};
  record::Attendance& attendance = *expected.attendance;
  attendance.address = expected.address;
  const std::uint32_t call = record::add(attendance.wanted, 1);
  record::store(attendance.refused, call - 1);
  expected.doorbell->ring();
  Descriptor line;
  record::wait_until([&] { return (line = accept_from(process->own_id)) || record::load(attendance.refused) == call; },
                     patience, 200 * record::microsecond);
  return line;
}

// Reading a device's memory can have effects, or take the GPU's attention.
std::size_t size_before_device(std::uint64_t address, std::size_t size) {
  static const std::vector<Mapping> devices = [] {
    std::vector<Mapping> mappings = read_mappings(expected.pid);
    std::erase_if(mappings, [](const Mapping& mapping) {
      return !mapping.path.starts_with("/dev/") || mapping.path.starts_with("/dev/shm/") || mapping.path == "/dev/zero";
    });
    return mappings;
  }();
  const auto next = std::ranges::upper_bound(devices, address, {}, &Mapping::end);
  return next == devices.end() ? size : std::min<std::size_t>(size, std::max(next->begin, address) - address);
}

}  // namespace

// The socket is made here, because the attendant serves only one that the collector itself listens on. The kernel names
// it.
void Attendant::expect(pid_t pid, record::Attendance& attendance, record::Doorbell& doorbell) {
  if (!may_call_attendant()) return;
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  if (bind(listener.get(), generic, sizeof name.sun_family) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &size) != 0)
    return;
  expected = {pid, getpid(), &attendance, &doorbell, std::move(listener)};
  std::copy_n(&name.sun_path[1], expected.address.size(), expected.address.begin());
}

Attendant* Attendant::of(pid_t tid) {
  if (!expected.listener || getpid() == expected.collector) return nullptr;
  if (const auto status = read_task_status(tid); !status || status->process != expected.pid) return nullptr;
  static Attendant attendant(call_attendant());
  return attendant.line_ ? &attendant : nullptr;
}

// An attendant that does not answer in time, as in a stopped process, is not asked again.
std::string Attendant::ask(const Favour& favour) {
  std::string answer;
  std::array<char, 4096> packet;
  pollfd readable{line_.get(), POLLIN, 0};
  ssize_t size = send(line_.get(), &favour, sizeof favour, MSG_NOSIGNAL);
  while (size > 0) {
    const int ready = poll(&readable, 1, patience / record::millisecond);
    if (ready < 0 && errno == EINTR) continue;
    size = ready == 1 ? recv(line_.get(), packet.data(), packet.size(), 0) : -1;
    if (size > 0) answer.append(packet.data(), size);
  }
  if (size < 0) line_ = {};
  return size < 0 ? "" : answer;
}

std::string Attendant::read_memory(std::uint64_t address, std::size_t size) {
  return ask({.kind = Favour::Kind::memory, .address = address, .size = size_before_device(address, size)})
      .substr(0, size);
}

std::string Attendant::read_file(pid_t tid, Favour::Kind file) { return ask({file, tid}); }

std::optional<mcontext_t> Attendant::hold(pid_t own_id) {
  const std::string bytes = ask({Favour::Kind::hold, own_id});
  if (bytes.size() != sizeof(mcontext_t)) return std::nullopt;
  mcontext_t context;
  std::memcpy(&context, bytes.data(), sizeof context);
  return context;
}

bool Attendant::release() { return !ask({Favour::Kind::release}).empty(); }

}  // namespace cuhang::collect::native
