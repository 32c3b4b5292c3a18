// The collector's line to the shim's attendant, a thread that does from inside a process what is refused from outside.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <cstdint>
#include <optional>
#include <string>

#include "collect/native/files.hpp"
#include "record/shared.hpp"
#include "record/visits.hpp"

namespace cuhang::collect::native {

class Attendant {
 public:
  // For the collector of that process. Each child of the collector then gets an attendant when it first needs one.
  static void expect(pid_t pid, record::Attendance& attendance, record::Doorbell& doorbell);

  // Of the process that the thread belongs to. Null if none is to be had.
  static Attendant* of(pid_t tid);

  // Stops at the first page that cannot be read, or that belongs to a device.
  std::string read_memory(std::uint64_t address, std::size_t size);

  // One of the thread's files in /proc.
  std::string read_file(pid_t tid, record::Favour::Kind file);

  // Pauses a thread that runs, by the id that it has in its own process. `release` says whether it stayed paused.
  std::optional<mcontext_t> hold(pid_t own_id);
  bool release();

 private:
  explicit Attendant(Descriptor line) : line_(std::move(line)) {}

  std::string ask(const record::Favour& favour);

  Descriptor line_;
};

}  // namespace cuhang::collect::native
