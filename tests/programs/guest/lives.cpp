// Processes and threads that begin and end at awkward moments: lives SCENARIO.
#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "../../../shim/api/cuhang.h"
#include "../scenario.hpp"
#include "work.hpp"

// For errands.cpp.
Scenario in_constructor = [] {};
Scenario in_destructor = [] {};

namespace {

std::atomic<bool> lingers_in_loader;
std::atomic<bool> may_fork;
std::atomic<bool> is_loading;

// Each depth is a launch site that cuhang has not seen.
void keep_threads_busy() {
  work_count(1);
  for (int thread = 0; thread < 3; ++thread) {
    std::thread([] {
      for (unsigned round = 0;; ++round, usleep(200)) {
        [round] { *static_cast<volatile int*>(alloca(16 + round % 4096 * 16)) = work_count(3); }();
      }
    }).detach();
  }
  sleep_ms(20);
}

void stall_in_a_thread() {
  std::thread(work_wait).detach();
  await_test();
}

void expect_success_of(pid_t child) {
  int status = -1;
  expect(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

[[noreturn]] void become(const char* scenario) {
  execl("/proc/self/exe", "lives", scenario, nullptr);
  _exit(EXIT_FAILURE);
}

void fork_child_that_loads_a_library() {
  const pid_t child = fork();
  if (child == 0) alarm(10), _exit(dlopen("libresolv.so.2", RTLD_NOW) == nullptr ? 1 : 0);
  expect_success_of(child);
}

void children_of_busy_threads() {
  keep_threads_busy();
  for (int round = 0; round < 20; ++round) {
    fork_child_that_loads_a_library();
    pid_t child = vfork();
    if (child == 0) execl("/bin/true", "true", nullptr), _exit(EXIT_FAILURE);
    expect_success_of(child);
    char* const words[] = {const_cast<char*>("true"), nullptr};
    expect(posix_spawnp(&child, "true", nullptr, nullptr, words, environ) == 0);
    expect_success_of(child);
  }
}

// A child inherits the lock that dl_iterate_phdr holds, and nobody there can let go of it.
void fork_during_a_look_up() {
  lingers_in_loader = true;
  std::thread seeker([] { dlsym(RTLD_DEFAULT, "ncclAllReduce"), may_fork = true; });
  while (!may_fork) sleep_ms(1);
  fork_child_that_loads_a_library();
  seeker.join();
}

// As a profiler may hold it, while it waits for something that the launching thread has.
void launch_while_the_loader_is_locked() {
  work_count(1);
  const auto await_launch = [](dl_phdr_info*, size_t, void*) { return std::thread(work_count, 1).join(), 1; };
  if (dlsym(RTLD_DEFAULT, "_dl_find_object") != nullptr) dl_iterate_phdr(await_launch, nullptr);
}

// The child has no fork handlers run, and so still shares what cuhang has mapped.
void stall_after_a_raw_fork() {
  work_count(1);
  const auto child = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (child == 0) std::exit(0);
  expect_success_of(child);
  stall_in_a_thread();
}

// With SIGCHLD blocked, one that is sent stays to be seen.
void block_child_signal() {
  sigset_t child_signal{};
  sigaddset(&child_signal, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &child_signal, nullptr);
}

void after_exec() {
  sleep_ms(300);
  sigset_t pending{};
  sigpending(&pending);
  std::printf("%d %d\n", sigisemptyset(&pending), waitpid(-1, nullptr, WNOHANG));
  std::printf("%d\n", work_count(7));
}

struct CountsWhenUnwound {
  ~CountsWhenUnwound() { std::printf("unwound %d\n", work_count(2)); }
};

// The test makes the call block. Only markers can tell the later kernels apart.
void cancel_in(void (*call)()) {
  work_count(1);
  CUfunction step = load_kernel("add", "step");
  CUfunction await_gate = load_kernel("spin", "await_gate");
  int open = 1;
  launch(step), launch(await_gate, nullptr, &open);
  std::thread victim = in_thread([call] {
    const CountsWhenUnwound counts;
    call();
    say("the call was to block");
  });
  sleep_ms(100);
  pthread_cancel(victim.native_handle());
  victim.join();
  for (CUfunction kernel : {step, step, await_gate, step}) launch(kernel);
  in_thread([] { say("waiting"), cuCtxSynchronize(); }).detach();
  await_test();
}

void copy_to_host() {
  int host = 0;
  cuMemcpyDtoH(&host, device_word(), sizeof host);
}

// None of these calls of the driver is a cancellation point.
void cancellation_pending() {
  std::atomic<int> calls = 0;
  std::thread([&] {
    pthread_cancel(pthread_self());
    use_device(), ++calls;
    CUfunction step = load_kernel("add", "step");
    launch(step), ++calls;
    cuLaunchKernel(step, 1, 1, 1, 4096, 1, 1, 0, nullptr, nullptr, nullptr), ++calls;
    pthread_testcancel();
    ++calls;
  }).join();
  std::printf("%d %d\n", calls.load(), work_count(5));
}

// The fake driver has no thread of its own before its first launch.
void last_thread_returns() {
  check(cuInit(0));
  std::atexit([] { std::puts("exit handlers ran"); });
  std::thread([] { sleep_ms(300), std::puts("last thread"); }).detach();
  pthread_exit(nullptr);
}

struct Static {
  Static() { std::printf("static %d\n", work_count(3)); }
  ~Static() { std::printf("static %d\n", work_count(4)); }
};

void statics() {
  static const Static in_program;
  std::thread([] {
    thread_local const Static in_thread;
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { std::printf("key %d\n", work_count(5)); });
    pthread_setspecific(key, &key);
  }).join();
}

void load_errands() { expect(dlopen("liberrands.so", RTLD_NOW) != nullptr); }

// The thread holds the loader's lock when this returns.
std::thread begin_to_load(Scenario constructor) {
  in_constructor = constructor;
  std::thread loader(load_errands);
  while (!is_loading) sleep_ms(1);
  return loader;
}

void first_call_beside_a_constructor() {
  std::thread loader = begin_to_load([] { is_loading = true, sleep_ms(200), std::printf("%d\n", work_count(100)); });
  cuhang_label("first");
  loader.join();
}

void dump_in_a_handler_beside_a_constructor() {
  cuhang_label("first");
  begin_to_load([] { is_loading = true, sleep_ms(3'600'000); }).detach();
  std::signal(SIGUSR1, [](int) { _exit(cuhang_dump()); });
  std::raise(SIGUSR1);
}

void dump_in_a_late_destructor() {
  cuhang_label("first");
  in_destructor = [] { std::printf("%d\n", cuhang_dump() + cuhang_dump()); };
  load_errands();
}

void label_in_children() {
  cuhang_label("first");
  std::thread([] {
    for (;;) cuhang_label("busy");
  }).detach();
  for (int round = 0; round < 3; ++round) {
    sleep_ms(5);
    const pid_t child = fork();
    if (child == 0) cuhang_label("child"), std::exit(1 - cuhang_dump());
    expect_success_of(child);
  }
}

}  // namespace

extern "C" int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* argument) {
  static const auto real = reinterpret_cast<decltype(&dl_iterate_phdr)>(dlsym(RTLD_NEXT, "dl_iterate_phdr"));
  const auto linger = [](dl_phdr_info*, size_t, void*) { return may_fork = true, sleep_ms(100), 1; };
  if (lingers_in_loader.exchange(false)) real(linger, nullptr);
  return real(visit, argument);
}

int main(int argc, char** argv) {
  expect(argc == 2);
  choose<Scenario>(argv[1],
                   {{"children_of_busy_threads", children_of_busy_threads},
                    {"fork_during_a_look_up", fork_during_a_look_up},
                    {"launch_while_the_loader_is_locked", launch_while_the_loader_is_locked},
                    {"raw_fork", stall_after_a_raw_fork},
                    {"exec_when_busy", [] { block_child_signal(), keep_threads_busy(), become("after_exec"); }},
                    {"exec_in_a_stall", [] { stall_in_a_thread(), become("after_exec"); }},
                    {"after_exec", after_exec},
                    {"exit_when_busy", [] { keep_threads_busy(), std::puts("buffered"), std::exit(3); }},
                    {"exit_in_a_stall", [] { stall_in_a_thread(), std::puts("buffered"), std::exit(3); }},
                    {"_exit_when_busy", [] { keep_threads_busy(), std::puts("buffered"), _exit(3); }},
                    {"_exit_in_a_stall", [] { stall_in_a_thread(), std::puts("buffered"), _exit(3); }},
                    {"cancel_in_free", [] { cancel_in([] { cuMemFree(device_word()); }); }},
                    {"cancel_in_copy", [] { cancel_in(copy_to_host); }},
                    {"cancellation_pending", cancellation_pending},
                    {"last_thread_returns", last_thread_returns},
                    {"statics", statics},
                    {"first_call_beside_a_constructor", first_call_beside_a_constructor},
                    {"dump_in_a_handler_beside_a_constructor", dump_in_a_handler_beside_a_constructor},
                    {"dump_in_a_late_destructor", dump_in_a_late_destructor},
                    {"label_in_children", label_in_children},
                    {"nothing", [] {}}})();
  say("done");
}
