// Starts the collector as a process that the program cannot notice: it gets no SIGCHLD, and its wait sees no child.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <array>
#include <optional>

#include "recorder/record_file.hpp"

namespace cuhang::watchdog {

struct Home {
  const char* library_path;
  struct stat standard_error;  // As it was when the process started.
};

class Collector {
 public:
  Collector(const recorder::RecordFile& file, const Home& home);

  // From a thread that blocks every signal and lasts as long as the process.
  bool start();

  // Zero while none runs. The collector is a child of this process.
  [[nodiscard]] pid_t pid() const { return record::load(pid_); }

  // That child.
  [[nodiscard]] pid_t process() const { return record::load(process_); }

  // Whether it ended well, once it has ended.
  std::optional<bool> reap();

 private:
  static int supervise(void* self);
  static int execute(void* self);

  const recorder::RecordFile& file_;
  const struct stat standard_error_;
  pid_t pid_ = 0;
  pid_t process_ = 0;
  pid_t host_ = 0;
  std::array<char, 4096> folder_{};
  alignas(16) std::array<std::byte, 64 * 1024> stacks_;
};

}  // namespace cuhang::watchdog
