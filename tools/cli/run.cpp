#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "cli/environment.hpp"
#include "cli/library.hpp"
#include "cli/supervisor.hpp"
#include "cli/verbs.hpp"
#include "dump/error.hpp"

namespace cuhang::cli {
namespace {

namespace fs = std::filesystem;

// Last, so that a preload which must come first still does.
void append_to(const char* variable, const std::string& entry) {
  const std::string before = own_variable(variable);
  setenv(variable, (before.empty() ? entry : before + ":" + entry).c_str(), 1);
}

// The loader cuts LD_PRELOAD at blanks as well as colons, but its search path only at colons.
void preload(const fs::path& library) {
  if (own_variable("LD_PRELOAD").find(library_name) != std::string::npos) return;
  if (library.string().find(':') != std::string::npos)
    throw Error("cannot preload a path with a colon in it: " + library.string());
  const bool has_blank = library.string().find(' ') != std::string::npos;
  if (has_blank) append_to("LD_LIBRARY_PATH", library.parent_path());
  append_to("LD_PRELOAD", has_blank ? library_name : library);
}

// So that a shell sees the same status and message as without cuhang.
int end_like(int status) {
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(status), SIG_DFL);
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  raise(WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

}  // namespace

int run(const std::vector<std::string>& command, const std::map<std::string, std::string>& settings) {
  preload(find_library());
  for (const auto& [name, value] : settings) {
    // Absolute, so that every process of the command means the same folder wherever it starts.
    const bool relative = name == "CUHANG_DIR" && !value.empty() && !(value + "/").starts_with("~/");
    setenv(name.c_str(), relative ? fs::absolute(value).c_str() : value.c_str(), 1);
  }
  return end_like(supervise(command));
}

}  // namespace cuhang::cli
