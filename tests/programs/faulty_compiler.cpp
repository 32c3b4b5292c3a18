// Under a compiler's name, it ends in ways that the real ones cannot be made to. The argument says how.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

void touch_null() { *static_cast<volatile int*>(nullptr) = 1; }

volatile std::sig_atomic_t released = 0;

void spin() {
  std::signal(SIGUSR1, [](int) { released = 1; });
  while (released == 0) {
  }
}

int main(int /*count*/, char** arguments) {
  const std::string how = arguments[1];
  if (how == "handled") {
    if (std::signal(SIGSEGV, [](int) { _exit(7); }) != SIG_DFL) return 1;
    touch_null();
  }
  if (how == "null") touch_null();
  if (how == "wild") reinterpret_cast<void (*)()>(0x1234)();
  if (how == "abort") std::abort();
  if (how == "spin") return spin(), 0;
  if (how == "execv") execv(arguments[2], arguments + 2);
  if (how == "execlp") execlp(arguments[2], arguments[2], arguments[3], arguments[4], nullptr);
  if (how == "execle") execle(arguments[2], arguments[2], arguments[3], arguments[4], nullptr, environ);
  if (how == "once") {  // As a handler does that tidies up first.
    struct sigaction action {};
    action.sa_handler = [](int number) { raise(number); };
    action.sa_flags = SA_RESETHAND;
    sigaction(SIGHUP, &action, nullptr);
    raise(SIGHUP);
  }
  _exit(3);
}
