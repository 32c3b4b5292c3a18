// The lock that a blocked thread sleeps on, and who holds it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "collect/native/maps.hpp"
#include "collect/native/system_call.hpp"
#include "dump/dump.hpp"

namespace cuhang::collect::native {

// Nothing unless the system call waits for one. A mutex is named by its address.
std::optional<dump::Lock> awaited_lock(const KernelEntry& entry, pid_t tid, const Memory& memory);

// The global or static variable that a mutex lies in, or else its address again.
std::string mutex_name(const std::string& address_text, pid_t pid, const std::vector<Mapping>& mappings,
                       const std::vector<LoadedModule>& modules);

}  // namespace cuhang::collect::native
