// Stalls until the test lets it go on, and fails if it sees any sign of a child process meanwhile.
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "program.hpp"

int main() {
  std::signal(SIGCHLD, [](int) { std::_Exit(2); });
  use_device();
  int gate = 0;
  launch(load_kernel("spin", "await_gate"), nullptr, &gate);
  await_test();
  expect(waitpid(-1, nullptr, WNOHANG) == -1 && errno == ECHILD);
  release(gate);
  check(cuCtxSynchronize());
  await_test();
  expect(waitpid(-1, nullptr, WNOHANG) == -1 && errno == ECHILD);
}
