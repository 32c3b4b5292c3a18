#include "cli/confines.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <memory>

#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/surroundings.hpp"

namespace cuhang::cli {
namespace {

namespace native = collect::native;

// The same open file if the kernel allows, since a second one on a plain file has a position of its own.
native::Descriptor stderr_of(pid_t pid) {
  constexpr long pidfd_open = 434;
  constexpr long pidfd_getfd = 438;
  const native::Descriptor process(static_cast<int>(syscall(pidfd_open, pid, 0)));
  native::Descriptor same(static_cast<int>(syscall(pidfd_getfd, process.get(), STDERR_FILENO, 0)));
  if (same) return same;
  return native::Descriptor(open(native::proc_path(pid, "fd/2").c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK));
}

}  // namespace

void run_with_ample_stack(const std::function<void()>& work) {
  constexpr std::size_t ample = 4 << 20;
  if (rlimit limit{}; getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= ample) return work();
  static const std::function<void()>* pending = nullptr;
  pending = &work;
  const auto stack = std::make_unique_for_overwrite<std::array<std::byte, ample>>();
  ucontext_t here{};
  ucontext_t there{};
  getcontext(&there);
  there.uc_stack = {.ss_sp = stack->data(), .ss_size = ample};
  there.uc_link = &here;
  makecontext(
      &there, [] { (*pending)(); }, 0);
  swapcontext(&here, &there);
}

void speak_past_parents(pid_t pid) {
  pid_t outermost = 0;
  for (const pid_t ancestor : native::ancestors_of(pid)) {
    if (!collect::is_preloaded(ancestor)) break;
    outermost = ancestor;
  }
  struct stat own {};
  struct stat other {};
  if (outermost == 0 || stat(native::proc_path(outermost, "fd/2").c_str(), &other) != 0) return;
  if (fstat(STDERR_FILENO, &own) == 0 && own.st_dev == other.st_dev && own.st_ino == other.st_ino) return;
  if (const native::Descriptor file = stderr_of(outermost)) dup2(file.get(), STDERR_FILENO);
}

}  // namespace cuhang::cli
