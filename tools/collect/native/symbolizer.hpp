// Turns addresses into the dump's frames: names, files, lines and inlined calls.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "collect/native/code_table.hpp"
#include "collect/native/files.hpp"
#include "dump/code.hpp"

namespace cuhang::collect::native {

struct Address {
  std::string path;          // Empty outside every module, as in generated code.
  std::string build_id;      // Hexadecimal. A file gives names only if its own is the same, or both are empty.
  std::uint64_t offset = 0;  // The address less the module's load bias, inside the call instruction.

  bool operator==(const Address&) const = default;
};

class Symbolizer {
 public:
  // With a live process, files are found as it sees them, even if since replaced. `pid` is 0 if it has ended.
  // It had started by `began`, in nanoseconds since the epoch.
  Symbolizer(pid_t pid, CodeTable& table, std::int64_t began = never);
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer(Symbolizer&&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;
  Symbolizer& operator=(Symbolizer&&) = delete;
  ~Symbolizer();

  // Stacks are innermost first. Each address gives a frame for every call inlined there, then one that is not
  // `inlined`. Frames and modules go into the table; the stacks do not. A call costs a pass over each module that has
  // new addresses, so pass many stacks at once.
  std::vector<dump::Stack> resolve(const std::vector<std::vector<Address>>& stacks);

 private:
  class Modules;
  std::unique_ptr<Modules> modules_;
};

}  // namespace cuhang::collect::native
