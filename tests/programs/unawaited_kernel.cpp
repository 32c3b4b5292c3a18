// A kernel runs, and nothing else happens, until the test says so. No thread waits for it.
#include "program.hpp"

int main() {
  use_device();
  int stop = 0;
  launch(load_kernel("spin", "serve_requests"), make_stream(), &stop);
  say("launched");
  await_test();
  release(stop);
  check(cuCtxSynchronize());
  say("done");
}
