// Blocks in the way that its first argument names, until a byte arrives on standard input.
// It exits with 0 only if it saw nothing else happen.
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

// C linkage keeps the names that the tests look for short, and `used` keeps the compiler from making variants.
#define FRAME extern "C" [[gnu::noinline, gnu::used]]

namespace {

constexpr time_t long_timeout = 600;
const char* argument = "";
volatile std::sig_atomic_t signals_seen = 0;

void say(int number) {
  if (write(STDOUT_FILENO, &number, sizeof number) != sizeof number) _exit(2);
}

void say_ready() { say(getpid()); }

void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
}

}  // namespace

FRAME bool await_byte() {
  char byte = 0;
  return read(STDIN_FILENO, &byte, 1) == 1;
}

FRAME bool in_read() {
  say_ready();
  return await_byte();
}

FRAME bool in_epoll() {
  const int poller = epoll_create1(0);
  epoll_event event{.events = EPOLLIN};
  epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
  handle(
      SIGUSR1, [](int) {}, SA_RESTART);
  say_ready();
  return epoll_wait(poller, &event, 1, *argument != '\0' ? long_timeout * 1000 : -1) == 1;
}

FRAME bool in_timed_recv() {
  const timeval timeout{.tv_sec = long_timeout};
  setsockopt(STDIN_FILENO, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  say_ready();
  char byte = 0;
  return recv(STDIN_FILENO, &byte, 1, 0) == 1;
}

FRAME bool in_sigtimedwait() {
  sigset_t signals{};
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  say_ready();
  const timespec timeout{.tv_sec = long_timeout};
  return sigtimedwait(&signals, nullptr, *argument != '\0' ? &timeout : nullptr) == SIGUSR1;
}

FRAME bool in_long_write() {
  const std::vector<char> bytes(std::stoul(argument));
  say_ready();
  return write(STDOUT_FILENO, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
}

FRAME bool in_open() {
  say_ready();
  return chdir(argument) == 0 && open("./index", O_RDONLY) >= 0;
}

FRAME bool in_flock() {
  const int holder = open(argument, O_RDONLY);
  const int waiter = open(argument, O_RDONLY);
  say_ready();
  return flock(holder, LOCK_EX) == 0 && flock(waiter, LOCK_EX) == 0;
}

// The parent of a vfork sleeps uninterruptibly.
FRAME bool in_vfork() {
  say_ready();
  if (vfork() == 0) _exit(await_byte() ? 0 : 1);
  return true;
}

// The new process blocks on a FIFO before it can execute anything.
FRAME bool in_spawn() {
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, argument, O_RDONLY, 0);
  const std::array<char*, 1> no_words{};
  say_ready();
  return posix_spawn(nullptr, "", &actions, nullptr, no_words.data(), no_words.data()) == ENOENT;
}

FRAME bool counting_signals() {
  handle(
      SIGRTMIN, [](int) { signals_seen = signals_seen + 1; }, SA_RESTART);
  const bool released = in_read();
  say(signals_seen);
  return released;
}

FRAME void handler(int /*number*/) { _exit(in_read() ? 0 : 1); }

FRAME bool in_handler() {
  static std::array<char, 1 << 16> own_stack;
  const stack_t stack{.ss_sp = own_stack.data(), .ss_size = own_stack.size()};
  sigaltstack(&stack, nullptr);
  handle(SIGUSR1, handler, SA_ONSTACK);
  return raise(SIGUSR1) == 0;
}

FRAME bool spinning() {
  say_ready();
  timespec now{};
  while (clock_gettime(CLOCK_MONOTONIC, &now) == 0) continue;
  return false;
}

FRAME bool recurse(int depth) {
  const bool released = depth == 0 ? in_read() : recurse(depth - 1);
  asm volatile("");
  return released;
}

FRAME bool in_recursion() { return recurse(std::stoi(argument)); }

FRAME void worker() {
  for (;;) pause();
}

FRAME bool with_workers() {
  for (int i = 0; i < std::stoi(argument); ++i) {
    std::thread thread(worker);
    pthread_setname_np(thread.native_handle(), "worker");
    thread.detach();
  }
  return in_read();
}

FRAME bool without_main_thread() {
  std::thread([] { _exit(in_read() ? 0 : 1); }).detach();
  pthread_exit(nullptr);
}

// Asking for the frame's address makes the compiler keep a frame pointer, and describe the frame by it.
FRAME bool with_frame_pointer() {
  std::array<void*, 40> locals{__builtin_frame_address(0)};
  asm volatile("" : : "r"(locals.data()) : "memory");
  return in_read();
}

FRAME bool with_alloca() {
  const std::size_t size = std::stoul(argument);
  void* bytes = std::memset(alloca(size), 0, size);
  asm volatile("" : : "r"(bytes) : "memory");
  return in_read();
}

FRAME bool in_generated_code() {
#ifdef __x86_64__
  // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
  constexpr std::array<unsigned char, 8> code = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
  // stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret
  constexpr std::array<unsigned, 5> code = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
  void* page = mmap(nullptr, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, code.data(), sizeof code);
  __builtin___clear_cache(static_cast<char*>(page), static_cast<char*>(page) + sizeof code);
  mprotect(page, sizeof code, PROT_READ | PROT_EXEC);
  return reinterpret_cast<bool (*)(bool (*)())>(page)(in_read);
}

FRAME bool in_plugin() {
  void* plugin = dlopen(argument, RTLD_NOW);
  if (plugin == nullptr) return false;
  say_ready();
  reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_entry"))();
  return true;
}

// Says 0 where namespaces are forbidden, and otherwise the outer id of a child that is process 1 inside.
FRAME bool in_pid_namespace() {
  const pid_t child = unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0 ? fork() : -1;
  if (child == 0) return await_byte();
  say(child < 0 ? 0 : child);
  return wait(nullptr) == child;
}

int main(int count, char** words) {
#define MODE(function) \
  { #function, function }
  const std::map<std::string, bool (*)()> modes = {
      MODE(in_read),
      MODE(in_epoll),
      MODE(in_timed_recv),
      MODE(in_sigtimedwait),
      MODE(in_long_write),
      MODE(in_open),
      MODE(in_flock),
      MODE(in_vfork),
      MODE(in_spawn),
      MODE(counting_signals),
      MODE(in_handler),
      MODE(spinning),
      MODE(in_recursion),
      MODE(with_workers),
      MODE(without_main_thread),
      MODE(with_frame_pointer),
      MODE(with_alloca),
      MODE(in_generated_code),
      MODE(in_plugin),
      MODE(in_pid_namespace),
  };
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (count > 2) argument = words[2];
  return count > 1 && modes.at(words[1])() ? 0 : 1;
}
