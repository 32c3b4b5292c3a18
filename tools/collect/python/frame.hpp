#pragma once

#include <cstdint>
#include <string>

namespace cuhang::collect::python {

struct PythonFrame {
  std::string file;
  std::string function;
  std::uint32_t line = 0;
  bool entry = false;  // The outermost frame of one C-level evaluation call.

  bool operator==(const PythonFrame&) const = default;
};

}  // namespace cuhang::collect::python
