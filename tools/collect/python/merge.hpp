#pragma once

#include <vector>

#include "collect/native/code_table.hpp"
#include "collect/native/source_lines.hpp"
#include "collect/python/frame.hpp"
#include "dump/code.hpp"

namespace cuhang::collect::python {

// One stack out of two, all innermost first. Each run of Python frames, up to an `entry` frame, goes just inside the
// evaluation call that runs it and whatever is inlined there. Runs and calls are paired from the innermost outwards,
// and runs that find no call go at the end. The frames go into `table`; the stack does not.
dump::Stack merge(const dump::Stack& native, const std::vector<PythonFrame>& python, native::CodeTable& table,
                  native::SourceLines& sources);

}  // namespace cuhang::collect::python
