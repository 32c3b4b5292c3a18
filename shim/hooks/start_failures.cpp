#include "hooks/start_failures.hpp"

#include <atomic>

#include "hooks/gpu.hpp"
#include "hooks/session.hpp"
#include "record/start_advice.hpp"
#include "recorder/log.hpp"

namespace cuhang::hooks {
namespace {

constexpr int not_initialised = 3;

std::atomic<bool> initialisation_tried{false};
std::atomic<bool> runtime_loading{false};
std::atomic<bool> is_forked{false};
std::atomic<bool> told{false};

bool is_first_word() {
  if (told.exchange(true)) return false;
  adopt_log_level();
  return true;
}

}  // namespace

void note_initialisation(int result) {
  initialisation_tried = true;
  if (result != 0 && is_first_word()) {
    recorder::log(recorder::LogLevel::warn, "CUDA did not start (cuInit returned %d): %s", result,
                  record::start_advice(result));
  }
}

void note_runtime_loading() { runtime_loading = true; }

void tell_if_runtime_gave_up() {
  if (!runtime_loading || initialisation_tried || !is_first_word()) return;
  const int version = driver_version();
  recorder::log(
      recorder::LogLevel::warn,
      "CUDA did not start: the driver supports CUDA up to %d.%d, which is most likely too old for the program. "
      "Upgrade the driver, or build with an older toolkit",
      version / 1000, version % 1000 / 10);
}

void set_forked(bool forked) { is_forked = forked; }

int watch_for_fork(int result) {
  if (result == not_initialised && is_forked && is_first_word()) [[unlikely]] {
    recorder::log(
        recorder::LogLevel::warn,
        "CUDA does not work in process %d, which was forked after CUDA had started. Fork before the first CUDA "
        "call, or spawn it (in Python, the \"spawn\" start method)",
        getpid());
  }
  return result;
}

}  // namespace cuhang::hooks
