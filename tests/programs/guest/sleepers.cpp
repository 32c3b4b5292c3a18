// A thread sits in each kind of timed wait, over and over, while another stalls in CUDA and is dumped.
// Each then says how often its wait ended early or oddly, and whether errno and dlerror are as it left them.
#include <dlfcn.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <vector>

#include "../scenario.hpp"
#include "work.hpp"

namespace {

constexpr int milliseconds = 400;
constexpr timespec span{0, milliseconds * 1000000L};
constexpr timeval short_span{0, milliseconds * 1000L};

std::atomic<bool> done;
std::atomic<int> child_signals;

double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

timespec deadline() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  time.tv_nsec += span.tv_nsec;
  return {time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

// Whether the call failed so. errno is then put back.
bool failed_with(long result, int error) {
  const bool did = result == -1 && errno == error;
  errno = EDOM;
  return did;
}

int timed_socket() {
  int ends[2];
  expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  expect(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &short_span, sizeof short_span) == 0);
  return ends[0];
}

// Each returns whether it timed out in the ordinary way.
bool in_nanosleep() { return nanosleep(&span, nullptr) == 0; }
bool in_poll() { return poll(nullptr, 0, milliseconds) == 0; }
bool in_ppoll() { return ppoll(nullptr, 0, &span, nullptr) == 0; }

bool in_sleep_until() {
  const timespec end = deadline();
  return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr) == 0;
}

bool in_select() {
  timeval left = short_span;
  return select(0, nullptr, nullptr, nullptr, &left) == 0;
}

bool in_epoll_wait() {
  static const int poller = epoll_create1(0);
  epoll_event event{};
  return epoll_wait(poller, &event, 1, milliseconds) == 0;
}

bool in_futex() {
  int word = 0;
  return failed_with(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &span, nullptr, 0), ETIMEDOUT);
}

bool in_semaphore() {
  sem_t empty;
  sem_init(&empty, 0, 0);
  const timespec end = deadline();
  return failed_with(sem_clockwait(&empty, CLOCK_MONOTONIC, &end), ETIMEDOUT);
}

bool in_condition() {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  const timespec end = deadline();
  return pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC, &end) == ETIMEDOUT;
}

// For any signal, so that none can be sent to it unseen.
bool in_sigtimedwait() {
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  return failed_with(sigtimedwait(&all, nullptr, &span), EAGAIN);
}

bool in_recv() {
  static const int socket = timed_socket();
  char byte = 0;
  return failed_with(recv(socket, &byte, 1, 0), EAGAIN);
}

// The last two have a part of their result in hand while they wait, and return it if they are woken.
bool in_io_getevents() {
  static aio_context_t context = 0;
  static const int file = memfd_create("empty", 0);
  if (context == 0 && syscall(SYS_io_setup, 4, &context) != 0) return errno = EDOM, in_nanosleep();
  iocb request{.aio_lio_opcode = IOCB_CMD_PREAD, .aio_fildes = static_cast<unsigned>(file)};
  iocb* requests = &request;
  io_event events[2];
  return syscall(SYS_io_submit, context, 1, &requests) == 1 &&
         syscall(SYS_io_getevents, context, 2, 2, events, &span) == 1;
}

// Its entries are zeroed, which makes each a request to do nothing.
bool in_io_uring_enter() {
  io_uring_params ring{};
  const auto descriptor = static_cast<int>(syscall(SYS_io_uring_setup, 4, &ring));
  if ((ring.features & IORING_FEAT_EXT_ARG) == 0) return close(descriptor), errno = EDOM, in_nanosleep();
  auto* queue = static_cast<char*>(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, descriptor, IORING_OFF_SQ_RING));
  *reinterpret_cast<unsigned*>(queue + ring.sq_off.tail) = 1;
  const io_uring_getevents_arg timeout{.ts = reinterpret_cast<std::uintptr_t>(&span)};
  const unsigned flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
  // The ring stays open: the kernel would wake this thread to take it down.
  return syscall(SYS_io_uring_enter, descriptor, 1, 2, flags, &timeout, sizeof timeout) == 1;
}

bool in_user_code() {
  for (const double end = now() + milliseconds / 1e3; now() < end; usleep(4000)) {
    for (const double burst = now() + 0.001; now() < burst;) {
    }
  }
  return true;
}

void keep_waiting(Named<bool (*)()> wait) {
  constexpr double coarsest_tick = 0.01;  // A socket's timeout is counted in the scheduler's ticks.
  expect(dlsym(RTLD_DEFAULT, "no_such_symbol") == nullptr);
  errno = EDOM;
  int odd = 0;
  while (!done) {
    const double began = now();
    odd += wait.value() && now() - began >= milliseconds / 1e3 - coarsest_tick && errno == EDOM ? 0 : 1;
  }
  const char* error = dlerror();
  if (odd != 0 || error == nullptr || std::strstr(error, "no_such_symbol") == nullptr)
    std::printf("%s ended oddly %d times; dlerror: %s\n", wait.name.data(), odd, error);
}

}  // namespace

int main() {
#define WAIT(call) Named<bool (*)()>{#call, in_##call}
  std::signal(SIGCHLD, [](int) { ++child_signals; });
  work_count(1);
  std::vector<std::thread> threads;
  for (const auto& wait : {WAIT(nanosleep), WAIT(sleep_until), WAIT(poll), WAIT(ppoll), WAIT(select), WAIT(epoll_wait),
                           WAIT(futex), WAIT(semaphore), WAIT(condition), WAIT(sigtimedwait), WAIT(recv),
                           WAIT(io_getevents), WAIT(io_uring_enter), WAIT(user_code)})
    threads.emplace_back(keep_waiting, wait);
  threads.emplace_back([] { await_test(), work_release(), done = true; });
  expect(dlsym(RTLD_DEFAULT, "no_such_symbol") == nullptr);
  errno = EDOM;
  work_wait();
  const int error = errno;
  for (std::thread& thread : threads) thread.join();
  std::printf("errno %d, dlerror %d, SIGCHLD %d, children %d\n", error, dlerror() != nullptr ? 1 : 0,
              child_signals.load(), waitpid(-1, nullptr, WNOHANG));
}
