// Gets stuck behind the kernel `culprit` in circumstances that are hard on cuhang: hardship CIRCUMSTANCE...
// Each is set up in turn, after the launch. fitful, above_collector and late_launch act before it, and must come first.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <chrono>
#include <csignal>

#include "scenario.hpp"

namespace {

void wait_for_gpu() {
  say("waiting");
  check(cuCtxSynchronize());  // The wait.
}

void wait_for_cue() {
  say("ready");
  await_test();
}

void block_signals() {
  sigset_t all;
  sigfillset(&all);
  expect(pthread_sigmask(SIG_BLOCK, &all, nullptr) == 0);
}

// malloc_stats writes to stderr with the arena locked. The test allows one arena only.
void hold_malloc_lock() {
  const auto write_to = [](void*, const char*, size_t size) {
    wait_for_gpu();
    return static_cast<ssize_t>(size);
  };
  stderr = fopencookie(nullptr, "w", {.write = write_to});
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  malloc_stats();
}

void hold_loader_lock() {
  dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return wait_for_gpu(), 1; }, nullptr);
}

void hold_dlopen_lock() { expect(dlopen(std::getenv("STUCK_LIBRARY"), RTLD_NOW) != nullptr); }

void hold_stdio_locks() {
  for (FILE* each : {stdin, stdout, stderr}) flockfile(each);
}

// The parent of a vfork sleeps uninterruptibly until the child ends.
void sleep_uninterruptibly() {
  static char stack[1 << 16];
  const auto linger = [](void*) { return prctl(PR_SET_PDEATHSIG, SIGKILL), pause(); };
  clone(linger, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr);  // In state D.
}

void use_up_descriptors() {
  const rlimit few{32, 32};
  expect(setrlimit(RLIMIT_NOFILE, &few) == 0);
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
}

// Linux keeps a process out of one that has more capabilities.
void deny_capabilities_to_children() {
  for (int capability = 0; capability < 64; ++capability) prctl(PR_CAPBSET_DROP, capability);
}

void read_in_thread() {
  std::thread([] {
    pthread_setname_np(pthread_self(), "reader");
    int ends[2];
    char byte = 0;
    expect(pipe(ends) == 0);
    expect(read(ends[0], &byte, 1) == 1);  // The read.
  }).detach();
}

void handle_urgent_signal() {
  std::signal(SIGURG, [](int) { expect(false); });
}

// Runs for a moment between waits, so that it is often seen running and then caught asleep.
void work_and_doze(int (*doze)()) {
  using Clock = std::chrono::steady_clock;
  pthread_setname_np(pthread_self(), "dozer");
  for (;;) {
    for (const auto end = Clock::now() + std::chrono::microseconds(150); Clock::now() < end;) {
    }
    expect(doze() == 0);
  }
}

void doze_in_threads() {
  static const int set = epoll_create1(0);
  static constexpr timespec moment{0, 50'000};
  std::thread(work_and_doze, [] { return nanosleep(&moment, nullptr); }).detach();
  std::thread(work_and_doze, [] { return ppoll(nullptr, 0, &moment, nullptr); }).detach();
  std::thread(work_and_doze, [] {
    epoll_event event;
    return epoll_wait(set, &event, 1, 1);
  }).detach();
  std::thread(work_and_doze, [] {
    sigset_t none;
    sigemptyset(&none);
    return sigtimedwait(&none, nullptr, &moment) < 0 && errno == EAGAIN ? 0 : 1;
  }).detach();
}

// Keeps the record changing from two threads, while a third stalls and recovers for ever.
void work_in_fits() {
  for (int thread = 0; thread < 2; ++thread) {
    in_thread([] {
      for (CUfunction quick = load_kernel("add", "quick");; usleep(500)) {
        CUstream stream = make_stream();
        for (int i = 0; i < 20; ++i) launch(quick, stream);
        check(cuStreamSynchronize(stream));
        check(cuStreamDestroy(stream));
      }
    }).detach();
  }
  CUfunction slow = load_kernel("sleep", "slow");
  for (CUstream stream = make_stream();; check(cuStreamSynchronize(stream))) launch(slow, stream, nullptr, 400);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  if (first == "above_collector") deny_capabilities_to_children();
  use_device();
  if (first == "fitful") work_in_fits();
  if (first == "late_launch") wait_for_cue();
  launch(load_kernel("spin", "culprit"), make_stream());
  for (char** word = argv + 1; word != argv + argc; ++word) {
    choose<Scenario>(*word, {{"malloc_lock", hold_malloc_lock},
                             {"loader_lock", hold_loader_lock},
                             {"dlopen_lock", hold_dlopen_lock},
                             {"stdio_lock", hold_stdio_locks},
                             {"no_signals", block_signals},
                             {"state_d", sleep_uninterruptibly},
                             {"no_descriptors", use_up_descriptors},
                             {"no_stderr", [] { close(STDERR_FILENO); }},
                             {"undumpable", [] { prctl(PR_SET_DUMPABLE, 0); }},
                             {"above_collector", [] {}},
                             {"reader", read_in_thread},
                             {"dozers", doze_in_threads},
                             {"own_handler", handle_urgent_signal},
                             {"late_launch", [] {}},
                             {"on_cue", wait_for_cue}})();
  }
  wait_for_gpu();
}
