// The main thread waits for a kernel until the test lets that end. It then idles until the test lets it exit.
#include <thread>

#include "program.hpp"

int main() {
  use_device();
  int gate = 0;
  launch(load_kernel("spin", "await_gate"), nullptr, &gate);
  std::thread keeper([&] {
    say("launched");
    await_test();
    release(gate);
  });
  check(cuCtxSynchronize());
  keeper.join();
  say("finished");
  await_test();
}
