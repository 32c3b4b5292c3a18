#include "collect/native/memory.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {

Memory::Memory(pid_t pid)
    : task_(living_task(pid)), file_(open(proc_path(task_, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {}

std::size_t Memory::read_some(std::uint64_t address, void* into, std::size_t size) const {
  const iovec local{into, size};
  const iovec remote{std::bit_cast<void*>(address), size};
  ssize_t count = process_vm_readv(task_, &local, 1, &remote, 1, 0);
  // No second try at a bad address: /proc/PID/mem would reach into device mappings.
  if (count < 0 && errno != EFAULT) count = pread(file_.get(), into, size, static_cast<off_t>(address));
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

std::string Memory::read_string(std::uint64_t address, std::size_t limit) const {
  std::string text(limit, '\0');
  text.resize(strnlen(text.data(), read_some(address, text.data(), limit)));
  return text;
}

}  // namespace cuhang::collect::native
