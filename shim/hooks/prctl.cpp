// Notes whom the program allows to trace it.
#include <cstdarg>

#include "hooks/loader.hpp"
#include "watchdog/tracer.hpp"

namespace {

// Another preload's, or the C library's. A sanitizer calls prctl before it can be looked up.
decltype(&prctl) next_prctl = nullptr;

[[gnu::constructor]] void find_next_prctl() {
  next_prctl = reinterpret_cast<decltype(next_prctl)>(cuhang::hooks::find_symbol(RTLD_NEXT, "prctl"));
}

}  // namespace

CUHANG_EXPORT int prctl(int option, ...) noexcept {
  unsigned long words[4];
  va_list arguments;
  va_start(arguments, option);
  for (unsigned long& word : words) word = va_arg(arguments, unsigned long);
  va_end(arguments);
  if (option == PR_SET_PTRACER) {
    cuhang::watchdog::programs_tracer = words[0];
    cuhang::watchdog::tracer_named_in = getpid();
  }
  if (next_prctl != nullptr) return next_prctl(option, words[0], words[1], words[2], words[3]);
  return static_cast<int>(syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]));
}
