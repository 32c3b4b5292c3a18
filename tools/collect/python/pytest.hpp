#pragma once

#include <sys/types.h>

#include <string>

namespace cuhang::collect::python {

// The test that pytest is running in the process, as "tests/test_a.py::test_b (call)"; empty if there is none.
std::string current_test(pid_t pid);

}  // namespace cuhang::collect::python
