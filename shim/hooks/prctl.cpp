// Notes whom the program allows to trace it.
#include <cstdarg>

#include "hooks/loader.hpp"
#include "watchdog/tracer.hpp"

CUHANG_EXPORT int prctl(int option, ...) noexcept {
  unsigned long words[4];
  va_list arguments;
  va_start(arguments, option);
  for (unsigned long& word : words) word = va_arg(arguments, unsigned long);
  va_end(arguments);
  if (option == PR_SET_PTRACER) cuhang::watchdog::programs_tracer = words[0];
  return static_cast<int>(syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]));
}
