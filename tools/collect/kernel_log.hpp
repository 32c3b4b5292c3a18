// What NVIDIA's drivers have written to the kernel's log.
#pragma once

#include <string>

#include "dump/machine.hpp"

namespace cuhang::collect {

// `path` is /dev/kmsg, or a file in its format.
void add_kernel_log(dump::Machine& machine, const std::string& path);

}  // namespace cuhang::collect
