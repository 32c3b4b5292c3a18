// The state and native stack of every thread of a live process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "collect/native/maps.hpp"
#include "collect/native/process.hpp"
#include "collect/native/symbolizer.hpp"
#include "dump/dump.hpp"

namespace cuhang::collect::native {

struct ThreadSnapshot {
  dump::Thread thread;                        // Without its stack and calls. The id is the one that the process sees.
  std::vector<Address> addresses;             // Innermost first.
  std::vector<std::uint64_t> stack_pointers;  // One for each address.
  pid_t proc_tid = 0;                         // The id in our /proc.
  std::uint64_t thread_pointer = 0;           // The base of thread-local storage; 0 if unknown.
  bool is_cut_short = false;
};

// The main thread comes first; empty if the process is gone. Each thread is paused only while its registers and stack
// are copied, and cannot tell. Where ptrace is forbidden or could do harm, the note says why, and /proc or the
// attendant serves instead.
// If the process is a child of this one, no other thread may wait for it meanwhile: it would be told of the stops.
std::vector<ThreadSnapshot> snapshot_threads(pid_t pid);

// The same without stacks, and without pausing anything.
std::vector<ThreadSnapshot> describe_threads(pid_t pid);

Address locate(std::uint64_t address, const std::vector<LoadedModule>& modules);

// For taking the stacks of a few threads again and again.
class Glancer {
 public:
  explicit Glancer(pid_t pid);
  Glancer(const Glancer&) = delete;
  Glancer& operator=(const Glancer&) = delete;
  ~Glancer();

  // Only ids and stacks, and nothing for a thread that gave none. The method is "proc" for one that was asleep.
  std::vector<ThreadSnapshot> glance(const std::vector<pid_t>& tids);

 private:
  struct Layout;
  std::unique_ptr<Layout> layout_;
};

}  // namespace cuhang::collect::native
