// A signal that is sent would find a thread that has just entered poll or a sleep, and end that with EINTR. This one
// comes from a timer on the thread's own user time, so the kernel raises it only on the way back to the program's code.
// SIGURG is ignored by default and passed on silently by debuggers, so one that comes late does nothing.
#include "watchdog/thread_hold.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "record/clock.hpp"

// The C library's own, past the sanitizers and Java's libjsig.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __sigaction(int signal, const struct sigaction* action, struct sigaction* before);

namespace cuhang::watchdog {
namespace {

constexpr record::Nanoseconds longest_wait = 100 * record::millisecond;
constexpr record::Nanoseconds longest_hold = 250 * record::millisecond;

// Zero, then the id of the thread that is wanted, then the address of its context.
constinit std::atomic<std::uintptr_t> subject{0};
constinit std::uintptr_t held = 0;

// Unlike record::wait_until, no place for a thread to be cancelled.
void wait_while_subject_is(std::uintptr_t value, record::Nanoseconds patience) {
  const timespec step = record::to_timespec(100 * record::microsecond);
  for (const record::Nanoseconds end = record::now() + patience; subject == value && record::now() < end;)
    syscall(SYS_nanosleep, &step, nullptr);
}

void stand_still(int /*signal*/, siginfo_t* /*cause*/, void* context) {
  const int saved_errno = errno;
  auto own = reinterpret_cast<std::uintptr_t>(context);
  if (std::uintptr_t id = syscall(SYS_gettid); subject.compare_exchange_strong(id, own)) {
    wait_while_subject_is(own, longest_hold);
    subject.compare_exchange_strong(own, 0);
  }
  errno = saved_errno;
}

// The program may set an action of its own at any moment, which then stays.
bool exchange_handler(void (*expected)(int, siginfo_t*, void*), const struct sigaction& action,
                      struct sigaction& before) {
  if (__sigaction(SIGURG, nullptr, &before) != 0 || before.sa_sigaction != expected) return false;
  if (__sigaction(SIGURG, &action, &before) != 0) return false;
  if (before.sa_sigaction != expected) __sigaction(SIGURG, &before, nullptr);
  return before.sa_sigaction == expected;
}

void signal_when_running(pid_t thread) {
  constexpr unsigned user_time_of_thread = 5;  // The kernel's CPUCLOCK_PERTHREAD_MASK | CPUCLOCK_VIRT.
  const auto clock = static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | user_time_of_thread);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event._sigev_un._tid = thread;
  int timer = 0;
  if (syscall(SYS_timer_create, clock, &event, &timer) != 0) return;
  const itimerspec at_once{.it_value = {0, 1}};
  if (syscall(SYS_timer_settime, timer, 0, &at_once, nullptr) == 0) wait_while_subject_is(thread, longest_wait);
  syscall(SYS_timer_delete, timer);
}

}  // namespace

const ucontext_t* hold_thread(pid_t thread) {
  struct sigaction own {};
  own.sa_sigaction = stand_still;
  own.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigfillset(&own.sa_mask);
  struct sigaction programs {};
  release_thread();
  if (thread <= 0 || !exchange_handler(nullptr, own, programs)) return nullptr;
  subject = thread;
  signal_when_running(thread);
  exchange_handler(stand_still, programs, own);
  std::uintptr_t found = thread;
  held = subject.compare_exchange_strong(found, 0) ? 0 : found;
  return reinterpret_cast<const ucontext_t*>(held);
}

bool release_thread() {
  const bool was_held = held != 0 && subject.compare_exchange_strong(held, 0);
  held = 0;
  return was_held;
}

}  // namespace cuhang::watchdog
