#include "hooks/start_failures.hpp"

#include <atomic>
#include <cstdlib>

#include "hooks/gpu.hpp"
#include "hooks/session.hpp"
#include "recorder/log.hpp"

namespace cuhang::hooks {
namespace {

constexpr int not_initialised = 3;

std::atomic<bool> initialisation_tried{false};
std::atomic<bool> runtime_loading{false};
std::atomic<bool> is_forked{false};
std::atomic<bool> told{false};

const char* explanation(int result) {
  const bool devices_are_chosen = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  switch (result) {
    case not_initialised:
      return "the driver could not be initialised. If this process was forked after CUDA had started, spawn it instead";
    case 34: return "libcuda.so.1 is the toolkit's stub. Take its stubs folder out of LD_LIBRARY_PATH";
    case 100:
    case 101:
      return devices_are_chosen ? "no GPU is visible. Check CUDA_VISIBLE_DEVICES against nvidia-smi -L"
                                : "there is no GPU. Check nvidia-smi; a container needs --gpus all";
    case 802: return "the system is not ready. Start nvidia-fabricmanager, of the driver's own version";
    case 803: return "libcuda.so.1 and the kernel module are of different versions. Reboot after a driver upgrade";
    case 804: return "this GPU cannot use a forward-compatible libcuda.so.1. Remove cuda-compat, or upgrade the driver";
    case 999:
      return "unknown error. Most often nvidia_uvm is missing or stale: sudo rmmod nvidia_uvm; sudo modprobe "
             "nvidia_uvm";
    default: return "see what nvidia-smi and dmesg say";
  }
}

bool is_first_word() {
  if (told.exchange(true)) return false;
  adopt_log_level();
  return true;
}

}  // namespace

void note_initialisation(int result) {
  initialisation_tried = true;
  if (result != 0 && is_first_word()) {
    recorder::log(recorder::LogLevel::warn, "CUDA did not start (cuInit returned %d): %s", result, explanation(result));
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
