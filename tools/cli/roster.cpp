#include "cli/roster.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <limits>

#include "collect/native/family.hpp"
#include "dump/error.hpp"

namespace cuhang::cli {

namespace native = collect::native;

// A path survives the launchers that close every descriptor, and the command inherits none that it did not expect.
Roster::Roster() : file_(memfd_create("cuhang", MFD_CLOEXEC)), path_(native::path_of(file_)) {
  if (!file_) fail_with_errno("cannot make a file in memory");
  setenv("CUHANG_RUN", path_.c_str(), 1);
}

std::set<pid_t> Roster::all() const {
  const std::string text = native::read_proc_file(path_);
  std::set<pid_t> pids;
  for (const std::string_view line : native::split(text, '\n')) {
    if (const auto pid = native::parse_number(line, 10)) pids.insert(static_cast<pid_t>(*pid));
  }
  return pids;
}

std::set<pid_t> Roster::running() const {
  const std::set<pid_t> listed = all();
  std::set<pid_t> pids;
  for (const dump::Child& child : native::list_descendants(getpid(), std::numeric_limits<std::size_t>::max())) {
    const auto pid = static_cast<pid_t>(child.pid);
    if (child.state != dump::ProcessState::ended && listed.contains(pid)) pids.insert(pid);
  }
  return pids;
}

}  // namespace cuhang::cli
