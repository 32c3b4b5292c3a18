#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/log.hpp"
#include "cli/output.hpp"
#include "cli/shelf.hpp"
#include "collect/reading.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

struct Found {
  fs::path path;
  dump::Dump dump;
};

// The newest dump of a stall, or else the newest of all. One that cannot be read is named and passed over.
Found newest_stall(const fs::path& folder) {
  std::optional<Found> newest;
  for (const fs::path& path : dump::list(folder)) {
    try {
      Found found{path, dump::load(path)};
      if (diagnose::diagnose(found.dump).state != dump::State::ok) return found;
      if (!newest) newest = std::move(found);
    } catch (const Error& error) {
      say(LogLevel::warn, error.what());
    }
  }
  if (!newest) throw Error(fmt::format("{}: there is no dump in this folder", folder.string()));
  return std::move(*newest);
}

fs::path default_folder() {
  const fs::path folder = fs::path(collect::text_in(own_settings().directory)).lexically_normal();
  std::error_code absent;
  std::array folders = {folder, Shelf::fallback_directory(own_variable("TMPDIR"))};
  // This user's dumps cannot have gone to a folder that is closed to them.
  if (access(folder.c_str(), W_OK) != 0) std::ranges::reverse(folders);
  for (const fs::path& each : folders) {
    if (fs::is_directory(each, absent)) return each;
  }
  throw Error(
      fmt::format("there is no dump to show, since {} does not exist; name a dump or its folder", folder.string()));
}

}  // namespace

int show(const std::vector<std::string>& paths, Display display) {
  std::signal(SIGPIPE, SIG_IGN);
  int status = 0;
  for (const fs::path path : paths.empty() ? std::vector<std::string>{default_folder()} : paths) {
    try {
      std::error_code absent;
      const Found found = fs::is_directory(path, absent) ? newest_stall(path) : Found{path, dump::load(path)};
      print(found.dump, found.path, 0, display);
    } catch (const Error& error) {
      say(LogLevel::error, error.what());
      status = 1;
    }
  }
  return status;
}

}  // namespace cuhang::cli
