#include "driver.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "core_dump.hpp"

namespace cuhang::fake {
namespace {

enum class Phase { fresh, initialized, forked };

std::atomic<Phase> phase = Phase::fresh;
unsigned changes = 0;  // Of the state, for waits that spin.

std::condition_variable& changed() {
  static auto* const condition = new std::condition_variable;
  return *condition;
}

}  // namespace

void undefined_use(const char* what) {
  std::fprintf(stderr, "fake driver: undefined use of %s\n", what);
  std::abort();
}

std::mutex& state_mutex() {
  static std::mutex mutex;
  return mutex;
}

void wait_until(const std::function<bool()>& condition) {
  std::unique_lock lock(state_mutex(), std::adopt_lock);
  static const bool spins = std::getenv("FAKE_CUDA_SPIN") != nullptr;
  while (spins && !condition()) {
    const unsigned seen = changes;
    lock.unlock();
    while (__atomic_load_n(&changes, __ATOMIC_RELAXED) == seen) {
    }
    lock.lock();
  }
  changed().wait(lock, condition);
  (void)lock.release();
}

void wake_waiters() {
  __atomic_add_fetch(&changes, 1, __ATOMIC_RELAXED);
  changed().notify_all();
}

void block_if_asked(const char* call) {
  static const char* const blocked = std::getenv("FAKE_CUDA_BLOCK");
  if (blocked == nullptr || std::strcmp(blocked, call) != 0) return;
  for (;;) pause();
}

Delay::Delay(const char* call) {
  static const char* const delayed = std::getenv("FAKE_CUDA_DELAY");
  static const char* const preempted = std::getenv("FAKE_CUDA_PREEMPT");
  if (preempted != nullptr && std::strcmp(preempted, call) == 0 && syscall(SYS_gettid) == getpid()) usleep(8000);
  asked_ = delayed != nullptr && std::strcmp(delayed, call) == 0;
  if (asked_) usleep(300);
}

Delay::~Delay() {
  if (asked_) usleep(300);
}

bool initialized() { return phase == Phase::initialized; }

extern "C" CUresult cuInit(unsigned flags) {
  block_if_asked("cuInit");
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (const char* chosen = std::getenv("FAKE_CUDA_INIT_RESULT")) return static_cast<CUresult>(std::stoi(chosen));
  Phase fresh = Phase::fresh;
  if (phase.compare_exchange_strong(fresh, Phase::initialized)) {
    pthread_atfork(nullptr, nullptr, [] { phase = Phase::forked; });
    arm_core_dump();
  }
  return initialized() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

extern "C" CUresult cuDriverGetVersion(int* version) {
  block_if_asked("cuDriverGetVersion");
  *version = driver_version;
  return CUDA_SUCCESS;
}

}  // namespace cuhang::fake
