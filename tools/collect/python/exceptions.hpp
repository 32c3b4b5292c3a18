// The exception that a thread is handling, and the one that the program last left unhandled.
#pragma once

#include <optional>
#include <vector>

#include "collect/python/frame.hpp"
#include "collect/python/runtime.hpp"

namespace cuhang::collect::python {

struct PythonException {
  std::string type;
  std::string message;
  bool unhandled = false;
  std::vector<PythonFrame> frames;  // Its traceback, innermost first.
};

// In an except or finally clause, or in the __exit__ of a with statement.
std::optional<PythonException> handled_exception(const native::Memory& memory, const Build& build,
                                                 Address thread_state);

// sys.last_value, which lasts while the interpreter waits for threads and runs exit handlers.
std::optional<PythonException> unhandled_exception(const native::Memory& memory, const Build& build);

}  // namespace cuhang::collect::python
