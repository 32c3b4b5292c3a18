// One kernel is stuck, on the last of a thousand streams that have all been used.
#include "program.hpp"

int main() {
  use_device();
  CUfunction step = load_kernel("add", "step");
  CUstream stream = nullptr;
  for (int i = 0; i < 1000; ++i) {
    stream = make_stream();
    launch(step, stream);
    check(cuStreamSynchronize(stream));
  }
  launch(load_kernel("spin", "straggler"), stream);
  check(cuStreamSynchronize(stream));
}
