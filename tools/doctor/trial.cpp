#include "doctor/trial.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memory>

#include "collect/errand.hpp"
#include "collect/native/threads.hpp"
#include "dump/error.hpp"

namespace cuhang::doctor {
namespace {

using Clock = std::chrono::steady_clock;

bool ends_in_time(collect::Errand& errand, const Progress& progress, std::chrono::nanoseconds patience) {
  auto deadline = Clock::now() + patience;
  for (std::uint32_t calls = 0; !errand.wait(std::chrono::milliseconds(20));) {
    const std::uint32_t now = record::load(progress.calls);
    if (std::exchange(calls, now) != now) deadline = Clock::now() + patience;
    if (Clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

Trial try_driver(std::optional<int> gpu, std::chrono::nanoseconds patience) {
  void* memory = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_with_errno("no memory could be shared with a child");
  const auto unmap = [](Progress* mapped) { munmap(mapped, sizeof(Progress)); };
  const std::unique_ptr<Progress, decltype(unmap)> progress(static_cast<Progress*>(memory));
  collect::Errand errand([&] {
    progress->pid = getpid();
    // A child that cannot be killed would keep a pipe open, and whoever reads our output waiting.
    collect::native::let_go_of_standard_streams();
    take_steps(*progress, gpu);
    return "";
  });
  const bool ended = ends_in_time(errand, *progress, patience);
  Trial trial{*progress, progress->step == Step::done ? Ending::finished : Ending::failed};
  if (!ended) {
    trial.ending = Ending::hung;
    const auto threads = collect::native::describe_threads(progress->pid);
    if (!threads.empty()) trial.sleeper = threads.front().thread;
  } else if (siginfo_t end{}; waitid(P_PID, progress->pid, &end, WEXITED | WNOWAIT) == 0 && end.si_code != CLD_EXITED) {
    trial.ending = Ending::crashed;
    trial.signal = end.si_status;
  }
  return trial;
}

}  // namespace cuhang::doctor
