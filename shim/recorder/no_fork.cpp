#include "recorder/no_fork.hpp"

#include <atomic>

#include "record/clock.hpp"
#include "recorder/unnoticed.hpp"

namespace cuhang::recorder {
namespace {

std::atomic<int> holders{0};
std::atomic<int> forks{0};

// Not for ever: the other side may be this very thread, in a signal handler or a fork handler.
void await_zero(const std::atomic<int>& count) {
  const Unnoticed unnoticed;
  record::wait_until([&] { return count <= 0; }, record::second, 50 * record::microsecond);
}

void register_handlers() {
  pthread_atfork([] { ++forks, await_zero(holders); }, [] { --forks; }, [] { forks = holders = 0; });
}

}  // namespace

NoFork::NoFork() {
  static pthread_once_t registered = PTHREAD_ONCE_INIT;
  pthread_once(&registered, register_handlers);
  ++holders;
  if (forks == 0) return;
  --holders;
  await_zero(forks);
  ++holders;
}

NoFork::~NoFork() { --holders; }

}  // namespace cuhang::recorder
