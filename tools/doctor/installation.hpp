// The driver's half in the kernel. cuInit can load the module and make the nodes, so they are looked at after it.
#pragma once

#include <filesystem>

#include "doctor/check.hpp"
#include "dump/machine.hpp"

namespace cuhang::doctor {

struct Installation {
  std::filesystem::path root;  // Where /proc, /sys and /dev are.
  dump::Machine machine;
  std::string library;        // Its file; empty if it did not load.
  bool cuda_started = false;  // Then nothing that is missing here is a failure: a sandbox may hide it.
};

Check check_kernel_module(const Installation& installation);
Check check_device_nodes(const Installation& installation);
Check check_kernel_log(const dump::Machine& machine);

}  // namespace cuhang::doctor
