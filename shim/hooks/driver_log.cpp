#include "hooks/driver_log.hpp"

#include <algorithm>

#include "recorder/spin_lock.hpp"

namespace cuhang::hooks {
namespace {

using Callback = void (*)(void* log, int level, char* text, std::size_t length);

constinit thread_local bool is_unlogged = false;
recorder::SpinLock lock;
pid_t owner = 0;

// A forked child may have inherited the lock from a thread that it does not have.
void keep(void* data, int /*level*/, char* text, std::size_t length) {
  if (is_unlogged || text == nullptr || getpid() != owner) return;
  auto& log = *static_cast<record::DriverLog*>(data);
  const recorder::Locked locked(lock);
  record::DriverMessage& message = log.messages[log.written++ % log.messages.size()];
  const record::Rewrite rewrite(message.version);
  message.at = record::now();
  *std::copy_n(text, std::min(length, message.text.size() - 1), message.text.begin()) = '\0';
}

}  // namespace

void listen_to_driver(record::DriverLog& log, void* register_callback) {
  owner = getpid();
  void* handle = nullptr;
  const auto enrol = reinterpret_cast<int (*)(Callback, void*, void**)>(register_callback);
  log.is_kept = enrol != nullptr && enrol(keep, &log, &handle) == 0;
}

Unlogged::Unlogged() { is_unlogged = true; }
Unlogged::~Unlogged() { is_unlogged = false; }

}  // namespace cuhang::hooks
