// The host blocks inside a launch once about a thousand wait behind a stuck kernel.
#include "program.hpp"

int main() {
  use_device();
  CUfunction step = load_kernel("add", "step");
  launch(load_kernel("spin", "wait_for_host"));
  for (int i = 0; i < 5000; ++i) launch(step);
}
