// Programs that do something unusual but legal, or at least common: corners SCENARIO.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csetjmp>
#include <csignal>

#include "scenario.hpp"

namespace {

// Returns once the thread has had time to block in its copy.
std::thread copy_behind_kernel_on_second_gpu() {
  std::thread copier([] {
    use_device(1);
    int host = 0;
    const CUdeviceptr word = device_word();
    launch(load_kernel("sleep", "elsewhere"), nullptr, nullptr, 400);
    check(cuMemcpyDtoH(&host, word, sizeof host));
  });
  sleep_ms(150);
  return copier;
}

void queue_beside_copy() {
  CUstream stream = make_stream();
  CUfunction slice = load_kernel("sleep", "slice");
  std::thread copier = copy_behind_kernel_on_second_gpu();
  for (int i = 0; i < 3; ++i) launch(slice, stream, nullptr, 700);
  copier.join();
  check(cuStreamSynchronize(stream));
}

void long_kernels_in_a_full_pool() {
  CUfunction slice = load_kernel("sleep", "slice");
  for (int stream = 0; stream < 4; ++stream) {
    CUstream filled = make_stream();
    for (int i = 0; i < 900; ++i) launch(slice, filled, nullptr, 300);
  }
  CUstream last = make_stream();
  for (int i = 0; i < 40; ++i) launch(slice, last, nullptr, 60);
  check(cuStreamSynchronize(last));
  say("done");
  _exit(0);
}

void stuck_on_blocking_stream(bool with_bystander) {
  CUfunction bystander = load_kernel("spin", "bystander");
  CUfunction culprit = load_kernel("spin", "culprit");
  if (with_bystander) launch(bystander, make_stream());
  sleep_ms(50);
  launch(culprit, make_stream(CU_STREAM_DEFAULT));
}

void legacy_sync() {
  stuck_on_blocking_stream(true);
  check(cuStreamSynchronize(nullptr));
}

void legacy_copy() {
  int host = 0;
  const CUdeviceptr word = device_word();
  stuck_on_blocking_stream(true);
  check(cuMemcpyDtoH(&host, word, sizeof host));
}

void legacy_poll() {
  CUfunction beat = load_kernel("add", "beat");
  CUstream beating = make_stream();
  stuck_on_blocking_stream(false);
  while (cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY) {
    launch(beat, beating);
    sleep_ms(20);
  }
}

void free_beside_other_gpu() {
  use_device(1);
  launch(load_kernel("spin", "bystander"), make_stream());
  use_device(0);
  const CUdeviceptr word = device_word();
  sleep_ms(50);
  launch(load_kernel("spin", "culprit"), make_stream());
  check(cuMemFree(word));
}

// The test makes cuCtxSynchronize block.
void signal_during_sync(void (*handler)(int)) {
  std::signal(SIGINT, handler);
  std::thread([target = pthread_self()] {
    sleep_ms(150);
    pthread_kill(target, SIGINT);
  }).detach();
  cuCtxSynchronize();
}

void reset_in_handler() {
  launch(load_kernel("sleep", "slice"), make_stream(), nullptr, 400);
  signal_during_sync([](int) {
    check(cuDevicePrimaryCtxReset(0));
    say("done");
    std::exit(0);
  });
}

sigjmp_buf way_out;

void jump_out_of_call() {
  CUfunction slice = load_kernel("sleep", "slice");
  if (sigsetjmp(way_out, 1) == 0) signal_during_sync([](int) { siglongjmp(way_out, 1); });
  for (int i = 0; i < 80; ++i) {
    launch(slice, nullptr, nullptr, 20);
    check(cuStreamSynchronize(nullptr));
  }
}

// The second holder's release is not the last, although a release too many came before.
void release_too_often() {
  cuDevicePrimaryCtxRelease(1);
  use_device(1);
  use_device(1);
  int word = 0;
  launch(load_kernel("spin", "service"), make_stream(), &word);
  check(cuDevicePrimaryCtxRelease(1));
  release(word);
  check(cuCtxSynchronize());
}

void stuck_with_full_stderr() {
  int ends[2];
  expect(pipe2(ends, O_NONBLOCK) == 0);
  while (write(ends[1], "x", 1) == 1) {
  }
  expect(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
  launch(load_kernel("spin", "culprit"));
  check(cuCtxSynchronize());
}

void stuck_with_tracer(pid_t tracer) {
  if (tracer != 0) prctl(PR_SET_PTRACER, tracer);
  launch(load_kernel("sleep", "slow"), nullptr, nullptr, 1000);
  check(cuCtxSynchronize());
  await_test();
}

pid_t ended_process() {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  return waitpid(child, nullptr, 0);
}

void go_on_as_child_of_one_with_a_tracer() {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (fork() != 0) wait(nullptr), _exit(0);
}

}  // namespace

// Takes the place of the C library's, so that the test sees what the kernel is told.
extern "C" long syscall(long number, ...) noexcept {
  long words[6];
  __builtin_va_list arguments;
  __builtin_va_start(arguments, number);
  for (long& word : words) word = __builtin_va_arg(arguments, long);
  __builtin_va_end(arguments);
  if (number == SYS_prctl && words[0] == PR_SET_PTRACER && std::getenv("SHOW_TRACER") != nullptr)
    dprintf(STDOUT_FILENO, "%ld\n", words[1]);
  static const auto real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int main(int argc, char** argv) {
  expect(argc == 2);
  if (argv[1] == std::string_view("parents_tracer")) go_on_as_child_of_one_with_a_tracer();
  use_device();
  choose<Scenario>(argv[1], {{"queue_beside_copy", queue_beside_copy},
                             {"full_pool", long_kernels_in_a_full_pool},
                             {"legacy_sync", legacy_sync},
                             {"legacy_copy", legacy_copy},
                             {"legacy_poll", legacy_poll},
                             {"free_beside_other_gpu", free_beside_other_gpu},
                             {"reset_in_handler", reset_in_handler},
                             {"jump_out_of_call", jump_out_of_call},
                             {"release_too_often", release_too_often},
                             {"full_stderr", stuck_with_full_stderr},
                             {"own_tracer", [] { stuck_with_tracer(1); }},
                             {"ended_tracer", [] { stuck_with_tracer(ended_process()); }},
                             {"parents_tracer", [] { stuck_with_tracer(0); }}})();
  say("done");
}
