// The stuck kernel's stream has been destroyed, which leaves its work running.
#include "program.hpp"

int main() {
  use_device();
  CUstream stream = make_stream();
  launch(load_kernel("spin", "orphan"), stream);
  check(cuStreamDestroy(stream));
  check(cuCtxSynchronize());
}
