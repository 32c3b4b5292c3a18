// The interpreters of a process, and their thread states.
#pragma once

#include <cstdint>
#include <vector>

#include "collect/native/threads.hpp"
#include "collect/python/runtime.hpp"

namespace cuhang::collect::python {

struct ThreadState {
  Address address = 0;
  std::int64_t thread = 0;  // The native thread's id, as the process sees it.
};

struct States {
  std::vector<Address> gils;         // Each once.
  std::vector<ThreadState> threads;  // Newer interpreters first. A thread has a state in each that it has entered.
  bool complete = true;              // False if a list was damaged, or kept changing.
};

// States of threads that are not among `threads` are left out.
States read_states(const native::Memory& memory, const Build& build,
                   const std::vector<native::ThreadSnapshot>& threads);

}  // namespace cuhang::collect::python
