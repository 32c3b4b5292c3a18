// What a vendor asks for when a driver's call does not return.
#pragma once

#include "dump/verdict.hpp"
#include "render/page.hpp"

namespace cuhang::render {

// A call of CUDA's does not return. One of NCCL's or OpenCL's waits for other reasons.
inline bool is_for_vendor(const dump::Verdict& verdict) {
  return verdict.kind == dump::Kind::driver_call_stuck && verdict.culprit.starts_with("cu");
}

// Versions, the board, how the waiting threads sleep, and both logs, or why each could not be read.
void write_vendor_facts(Page& page, const dump::Dump& dump, const dump::Verdict& verdict);

// Only what the two logs hold.
void write_logs(Page& page, const dump::Dump& dump);

// "Debian GNU/Linux 12, on Supermicro SYS-821GE, BIOS 2.1".
std::string board_text(const dump::Machine& machine);

// Why the kernel's log gave nothing.
std::string silent_kernel_text(dump::Access access);

// "disk sleep in ioctl on /dev/nvidiactl, wait channel os_acquire_rwlock_write".
std::string sleep_text(const dump::Thread& thread);

}  // namespace cuhang::render
