// Finds CPython in another process.
#pragma once

#include <sys/types.h>

#include <string>

#include "collect/native/memory.hpp"
#include "python/build.hpp"

namespace cuhang::collect::python {

using cuhang::python::Address;
using cuhang::python::Build;
using cuhang::python::Layout;

struct Runtime {
  Build build;
  std::string version;  // Such as "3.12.4", or "3.14.0t" if free-threaded. Empty if unknown.
  std::string note;     // Why it cannot be read. Empty if it can, or if there is no Python.
};

Runtime find_runtime(pid_t pid, const native::Memory& memory);

}  // namespace cuhang::collect::python
