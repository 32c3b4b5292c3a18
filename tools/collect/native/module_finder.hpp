// Finds the files that describe a module, on this machine only, and accepts none from another build.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "collect/native/elf_file.hpp"
#include "collect/native/maps.hpp"
#include "dump/code.hpp"

namespace cuhang::collect::native {

// Either may be null.
struct ModuleFiles {
  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug;  // Looked for only if the binary has no debug information.
};

// The prefixes under which a process's absolute paths may be found: its own root, then ours. `pid` may be 0.
std::vector<std::string> file_roots(pid_t pid);

class ModuleFinder {
 public:
  // `pid` is 0 if the process has ended. It had started by `began`, in nanoseconds since the epoch.
  explicit ModuleFinder(pid_t pid, std::int64_t began = never);

  [[nodiscard]] ModuleFiles find(const dump::Module& module) const;

 private:
  [[nodiscard]] const LoadedModule* find_loaded(const dump::Module& module) const;
  [[nodiscard]] std::vector<std::string> binary_paths(const dump::Module& module) const;
  [[nodiscard]] std::unique_ptr<ElfFile> find_binary(const dump::Module& module) const;
  [[nodiscard]] std::unique_ptr<ElfFile> read_vdso(const dump::Module& module) const;
  [[nodiscard]] std::unique_ptr<ElfFile> find_debug_by_id(const dump::Module& module) const;
  [[nodiscard]] std::unique_ptr<ElfFile> find_debug_by_link(const dump::Module& module, const ElfFile& binary) const;

  pid_t task_ = 0;
  std::int64_t began_;
  std::vector<std::string> roots_;
  std::vector<LoadedModule> loaded_;
};

}  // namespace cuhang::collect::native
