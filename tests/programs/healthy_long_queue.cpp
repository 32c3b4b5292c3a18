// One wait of more than a timeout over a queue that keeps advancing, with back-pressure on the launches.
#include "program.hpp"

int main() {
  use_device();
  CUfunction slice = load_kernel("sleep", "slice");
  for (int i = 0; i < 1100; ++i) launch(slice, nullptr, nullptr, 3);
  check(cuCtxSynchronize());
  say("done");
}
