#include "core_dump.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace cuhang::fake {
namespace {

std::atomic<bool> armed = false;
std::atomic<bool> faulted = false;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  std::string text = value == nullptr ? "" : value;
  if (const std::size_t at = text.find("%p"); at != std::string::npos) text.replace(at, 2, std::to_string(getpid()));
  return text;
}

void await_trigger(const std::string& pipe, const std::string& file, const std::string& flags) {
  pollfd trigger{open(pipe.c_str(), O_RDWR | O_CLOEXEC), POLLIN, 0};
  while (poll(&trigger, 1, 10) <= 0 && !faulted) {
  }
  variable("CUDA_COREDUMP_SHOW_PROGRESS");
  std::fprintf(stderr, "fake driver: core with flags %s\n", flags.c_str());
  if (file.starts_with('|')) {
    if (std::system((file.substr(1) + R"( <"$FAKE_CUDA_CORE")").c_str()) != 0) std::abort();
  } else {
    std::ofstream(file) << std::ifstream(variable("FAKE_CUDA_CORE")).rdbuf();
  }
  unlink(pipe.c_str());
  if (flags.find("skip_abort") == std::string::npos) std::abort();
}

}  // namespace

void arm_core_dump() {
  armed = variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") == "1";
  if (!armed) return;
  const std::string pipe = variable("CUDA_COREDUMP_PIPE");
  if (variable("CUDA_ENABLE_USER_TRIGGERED_COREDUMP") == "1") mkfifo(pipe.c_str(), 0600);
  std::thread(await_trigger, pipe, variable("CUDA_COREDUMP_FILE"), variable("CUDA_COREDUMP_GENERATION_FLAGS")).detach();
}

bool dump_core_soon() { return faulted = armed.load(); }

}  // namespace cuhang::fake
