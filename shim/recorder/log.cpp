#include "recorder/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>

#include "recorder/unnoticed.hpp"

namespace cuhang::recorder {
namespace {

LogLevel threshold = LogLevel::warn;
bool began_without_stderr = false;

// In a process that began without one, or if it closes on exec, descriptor 2 is a file that the program has opened.
bool has_stderr() { return !began_without_stderr && fcntl(STDERR_FILENO, F_GETFD) == 0; }

void write_without_sigpipe(const char* text, std::size_t size) {
  sigset_t pipe_signal;
  sigset_t before;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  if (write(STDERR_FILENO, text, size) < 0 && errno == EPIPE) {
    const timespec at_once{};
    sigtimedwait(&pipe_signal, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// At blanks, so that a path stays whole. A log keeps each message on one line.
void break_for_terminal(char* text, std::size_t size) {
  constexpr std::size_t width = 80;
  for (std::size_t i = 0, start = 0, blank = 0; i < size; ++i) {
    if (text[i] == ' ') blank = i;
    if (i - start < width || blank <= start) continue;
    text[blank] = '\n';
    start = blank + 1;
  }
}

}  // namespace

void set_log_level(LogLevel level) { threshold = level; }

void note_absent_stderr() { began_without_stderr = true; }

void log(LogLevel level, const char* format, ...) {
  const Unnoticed unnoticed;
  if (level < threshold || !has_stderr()) return;
  std::array<char, 1024> line{"cuhang: "};
  constexpr std::size_t start = sizeof "cuhang: " - 1;
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(line.data() + start, line.size() - start, format, arguments);
  va_end(arguments);
  const std::size_t end = std::min(start + std::max(length, 0), line.size() - 1);
  if (isatty(STDERR_FILENO) == 1) break_for_terminal(line.data(), end);
  line[end] = '\n';
  write_without_sigpipe(line.data(), end + 1);
}

}  // namespace cuhang::recorder
