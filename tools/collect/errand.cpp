#include "collect/errand.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "dump/error.hpp"

namespace cuhang::collect {
namespace {

[[noreturn]] void run_child(const std::function<std::string()>& work, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::string answer;
  int status = 0;
  try {
    answer = work();
  } catch (const std::exception& error) {
    answer = error.what();
    status = 1;
  }
  FILE* out = fdopen(pipe, "w");
  const bool sent =
      out != nullptr && std::fwrite(answer.data(), 1, answer.size(), out) == answer.size() && std::fflush(out) == 0;
  _exit(sent ? status : 1);
}

}  // namespace

Errand::Errand(const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("no pipe could be made");
  pipe_ = native::Descriptor(ends[0]);
  const native::Descriptor writing_end(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would discard the child's status.
  child_ = fork();
  if (child_ == 0) run_child(work, ends[1]);
  if (child_ < 0) fail_with_errno("no process could be started");
}

// A child in uninterruptible sleep cannot be waited for.
Errand::~Errand() {
  if (child_ <= 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, WNOHANG);
}

bool Errand::wait(std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  std::array<char, 1 << 16> block;
  for (const auto end = Clock::now() + patience; pipe_;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - Clock::now()).count();
    pollfd readable{pipe_.get(), POLLIN, 0};
    if (left <= 0) return false;
    if (poll(&readable, 1, static_cast<int>(left)) <= 0) continue;
    const ssize_t size = read(pipe_.get(), block.data(), block.size());
    if (size > 0) received_.append(block.data(), size);
    if (size == 0) pipe_ = {};
  }
  return true;
}

std::string Errand::result() {
  int status = 0;
  waitpid(std::exchange(child_, 0), &status, 0);
  if (WIFSIGNALED(status))
    throw Error(fmt::format("the process that was doing it died of signal {}", WTERMSIG(status)));
  if (status != 0) throw Error(received_);
  return std::move(received_);
}

}  // namespace cuhang::collect
