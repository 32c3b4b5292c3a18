// A library that blocks in a hidden function, below an inlined one.
#include <unistd.h>

extern "C" void plugin_entry();

// Comes first so that it is the nearest export below the hidden code.
extern "C" void plugin_entry_before() { asm volatile(""); }

namespace plugin {

[[gnu::noinline, gnu::visibility("hidden")]] bool hidden_wait(int descriptor) {
  char byte = 0;
  return read(descriptor, &byte, 1) == 1;  // waits here
}

[[gnu::always_inline]] inline void inlined_step(int descriptor) {
  if (!hidden_wait(descriptor)) _exit(1);  // inlined call
}

}  // namespace plugin

void plugin_entry() {
  plugin::inlined_step(STDIN_FILENO);  // outer call
}
