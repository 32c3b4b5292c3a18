// Programs that look at, or change, what a guest in their process relies on: habits SCENARIO.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include "../scenario.hpp"
#include "work.hpp"

extern "C" [[gnu::weak]] int ncclGroupStart();

namespace {

void go_through_a_stall() {
  std::thread releaser([] { await_test(), work_release(); });
  work_wait();
  releaser.join();
  await_test();
}

constexpr int last_reused = 40;

int count_untouched(int first) {
  int untouched = 0;
  for (int descriptor = first; descriptor <= last_reused; ++descriptor) {
    struct stat file {};
    untouched += fstat(descriptor, &file) == 0 && file.st_size == 0 ? 1 : 0;
  }
  return untouched;
}

void reuse_descriptors(int first, int flags) {
  for (int descriptor = first; descriptor < 1024; ++descriptor) close(descriptor);
  for (int descriptor = first; descriptor <= last_reused; ++descriptor)
    expect(open("data", O_RDWR | O_CREAT | flags, 0600) == descriptor);
}

// The child's call makes cuhang speak from inside the process, as the stall does from outside.
void stall_with_reused_descriptors(int first) {
  go_through_a_stall();
  if (fork() == 0) cuInit(0), cuCtxSynchronize(), _exit(count_untouched(first));
  int status = 0;
  wait(&status);
  std::printf("%d %d\n", WEXITSTATUS(status), count_untouched(first));
}

void close_all() { work_count(1), reuse_descriptors(3, 0), stall_with_reused_descriptors(3); }
void close_stderr_too() { work_count(1), reuse_descriptors(2, O_CLOEXEC), stall_with_reused_descriptors(2); }
void start_without_stderr() { reuse_descriptors(2, 0), stall_with_reused_descriptors(2); }

// As a container's first process does.
void reap_orphans() {
  static volatile sig_atomic_t signals = 0;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, [](int) { signals = signals + 1; });
  go_through_a_stall();
  std::printf("%d %d\n", signals, waitpid(-1, nullptr, WNOHANG));
}

// A signal to the process goes to any thread that does not block it.
void take_signals_by_waiting() {
  sigset_t all{};
  sigset_t mask{};
  work_count(1);
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  int handled = 0;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    handled += sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL ? 1 : 0;
  }
  stack_t spare{};
  sigaltstack(nullptr, &spare);
  std::printf("%d %d %d\n", sigisemptyset(&mask), handled, spare.ss_flags);
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  go_through_a_stall();
  kill(getpid(), SIGTERM);
  sleep_ms(50);
  std::printf("%d\n", sigwaitinfo(&all, nullptr));
}

void drop_privileges() {
  constexpr int nobody = 65534;
  work_count(1);
  expect(chmod(".", 0777) == 0 && setgid(nobody) == 0 && setuid(nobody) == 0);
  go_through_a_stall();
}

// Threads may be started, and processes may not.
void forbid_processes() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
                         BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                         BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(rules), rules};
  expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  go_through_a_stall();
}

template <class Step>
void tell_errno_after(const char* name, Step step) {
  errno = EDOM;
  step();
  std::printf("%s %d\n", name, errno);
}

// A failed launch waits for its report, here under a hail of signals.
void watch_errno() {
  std::printf("start %d\n", errno);
  tell_errno_after("first call", [] { use_device(); });
  tell_errno_after("first launch", [] { work_count(1); });
  CUfunction step = load_kernel("add", "other");
  std::signal(SIGALRM, [](int) {});
  const itimerval often{{0, 1000}, {0, 1000}};
  setitimer(ITIMER_REAL, &often, nullptr);
  tell_errno_after("failure", [&] { cuLaunchKernel(step, 1, 1, 1, 4096, 1, 1, 0, nullptr, nullptr, nullptr); });
}

void* count_and_tell(void* /*unused*/) {
  static int sum = 0;
  sum = work_count(5);
  return &sum;
}

void* make_first_calls(void* /*unused*/) {
  static int result = 0;
  result = ncclGroupStart() + cuInit(0);
  return &result;
}

void run_on_stack_of(long size, void* (*body)(void*)) {
  pthread_attr_t attributes;
  pthread_t thread{};
  void* sum = nullptr;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::max<long>(size, PTHREAD_STACK_MIN));
  expect(pthread_create(&thread, &attributes, body, nullptr) == 0 && pthread_join(thread, &sum) == 0);
  std::printf("%d\n", *static_cast<int*>(sum));
}

// Neither leaves anything that can be unwound above the function that it starts: one has any number for a return
// address, and the other's unwind table leads past the top of the new stack.
extern "C" void jump_to_stack(char* top, Scenario body);
extern "C" void call_on_stack(char* top, Scenario body);
#ifdef __x86_64__
asm("jump_to_stack: lea -8(%rdi), %rsp; jmp *%rsi\n"
    "call_on_stack: .cfi_startproc; mov %rdi, %rsp; call *%rsi; ud2; .cfi_endproc");
#else
asm("jump_to_stack: mov sp, x0; mov x16, x1; mov x30, #0x1110; br x16\n"
    "call_on_stack: .cfi_startproc; stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -8\n"
    "mov sp, x0; blr x1; brk #0; .cfi_endproc");
#endif

void count_in_a_coroutine(void (*start)(char*, Scenario)) {
  constexpr std::size_t size = 1 << 18;
  auto* stack = static_cast<char*>(mmap(nullptr, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  expect(mprotect(stack, size, PROT_READ | PROT_WRITE) == 0);
  std::memset(stack, 0x11, size);
  start(stack + size, [] { std::printf("%d\n", work_count(5)), std::exit(0); });
}

void use_hooked_calls() {
  char name[16];
  std::printf("%d\n", work_count(20));
  expect(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2") != nullptr && prctl(PR_GET_NAME, name) == 0);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 2);
  choose<Scenario>(argv[1], {{"close_all", close_all},
                             {"close_stderr_too", close_stderr_too},
                             {"start_without_stderr", start_without_stderr},
                             {"reap_orphans", reap_orphans},
                             {"ignore_children", [] { std::signal(SIGCHLD, SIG_IGN), go_through_a_stall(); }},
                             {"take_signals_by_waiting", take_signals_by_waiting},
                             {"drop_privileges", drop_privileges},
                             {"forbid_processes", forbid_processes},
                             {"watch_errno", watch_errno},
                             {"small_stack", [] { run_on_stack_of(32 << 10, count_and_tell); }},  // Python's least.
                             {"smallest_stack", [] { run_on_stack_of(16 << 10, make_first_calls); }},
                             {"jump_to_stack", [] { count_in_a_coroutine(jump_to_stack); }},
                             {"call_on_stack", [] { count_in_a_coroutine(call_on_stack); }},
                             {"use_hooked_calls", use_hooked_calls}})();
  say("done");
}
