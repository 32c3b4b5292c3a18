// What a failure of cuInit most likely means, and the remedy. The shim and `cuhang doctor` both give it.
#pragma once

#include <cstdlib>

namespace cuhang::record {

inline const char* start_advice(int result) {
  const bool devices_are_chosen = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  switch (result) {
    case 3:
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

}  // namespace cuhang::record
