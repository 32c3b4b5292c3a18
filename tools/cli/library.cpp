#include "cli/library.hpp"

#include <fmt/format.h>

#include "dump/error.hpp"

namespace cuhang::cli {

namespace fs = std::filesystem;

fs::path find_library() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* place : {".", CUHANG_LIBRARY_FOLDER, "../lib"}) {
    std::error_code absent;
    if (fs::path library = fs::canonical(folder / place / library_name, absent); !absent) return library;
  }
  throw Error(fmt::format("cannot find {} in {} or in the library folder beside it", library_name, folder.string()));
}

}  // namespace cuhang::cli
