#include "cli/library.hpp"

#include <fmt/format.h>

#include "dump/error.hpp"

namespace cuhang::cli {

namespace fs = std::filesystem;

namespace {

fs::path find_near_command(const char* name, std::initializer_list<const char*> places) {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* place : places) {
    std::error_code absent;
    if (fs::path found = fs::canonical(folder / place / name, absent); !absent) return found;
  }
  throw Error(fmt::format("cannot find {}: from {}, it looked in {}", name, folder.string(), fmt::join(places, ", ")));
}

}  // namespace

fs::path find_library() {
  return find_near_command(library_name, {".", CUHANG_LIBRARY_FOLDER, "../lib", "../libexec/cuhang"});
}

fs::path find_header() { return find_near_command("cuhang.h", {"../include", "../shim/api"}); }

}  // namespace cuhang::cli
