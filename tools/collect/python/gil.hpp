#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "collect/python/states.hpp"

namespace cuhang::collect::python {

// Threads by the ids that the process sees. There is more than one holder only if interpreters have GILs of their own.
struct GilUse {
  std::set<std::int64_t> holders;
  std::set<std::int64_t> waiters;
};

// A waiter is a thread that sleeps on an address inside a GIL, so no symbols are needed.
GilUse read_gil_use(const native::Memory& memory, const Layout& layout, const States& states,
                    const std::vector<native::ThreadSnapshot>& threads);

}  // namespace cuhang::collect::python
