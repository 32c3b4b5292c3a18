#include "collect/native/memory.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "collect/native/attendant.hpp"
#include "collect/native/permissions.hpp"
#include "collect/native/tasks.hpp"

namespace cuhang::collect::native {

Memory::Memory(pid_t pid)
    : task_(living_task(pid)), file_(open(proc_path(task_, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {}

std::size_t Memory::read_some(std::uint64_t address, void* into, std::size_t size) const {
  const iovec local{into, size};
  const iovec remote{std::bit_cast<void*>(address), size};
  const bool may_call = may_call_process_vm_readv();
  ssize_t count = may_call ? process_vm_readv(task_, &local, 1, &remote, 1, 0) : -1;
  // No second try at a bad address: /proc/PID/mem would reach into device mappings.
  if (count < 0 && may_call && errno == EFAULT) return 0;
  if (count < 0) count = pread(file_.get(), into, size, static_cast<off_t>(address));
  if (count >= 0) return static_cast<std::size_t>(count);
  Attendant* attendant = file_ ? nullptr : Attendant::of(task_);
  return attendant != nullptr ? attendant->read_memory(address, size).copy(static_cast<char*>(into), size) : 0;
}

std::string Memory::read_string(std::uint64_t address, std::size_t limit) const {
  std::string text(limit, '\0');
  text.resize(strnlen(text.data(), read_some(address, text.data(), limit)));
  return text;
}

}  // namespace cuhang::collect::native
