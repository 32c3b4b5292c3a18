#pragma once

#include <string>
#include <vector>

#include "collect/python/frame.hpp"
#include "collect/python/runtime.hpp"

namespace cuhang::collect::python {

struct PythonStack {
  std::vector<PythonFrame> frames;  // Innermost first.
  std::string note;                 // Why frames may be missing.
};

// The thread is not stopped. Its stack is read several times over, and only what every reading agrees on is kept.
PythonStack read_stack(const native::Memory& memory, const Build& build, Address thread_state);

}  // namespace cuhang::collect::python
