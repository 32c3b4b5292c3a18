// Three launches finish, one never ends, and five wait behind it.
#include "program.hpp"

int main() {
  use_device();
  CUfunction prepare = load_kernel("add", "prepare");
  CUfunction count_down = load_kernel("spin", "count_down");
  CUfunction finish = load_kernel("add", "finish");
  for (int i = 0; i < 3; ++i) launch(prepare);
  launch(count_down);
  for (int i = 0; i < 5; ++i) launch(finish);
  check(cuCtxSynchronize());
}
