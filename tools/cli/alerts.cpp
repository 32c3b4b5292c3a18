#include "cli/alerts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "cli/log.hpp"
#include "collect/native/files.hpp"
#include "collect/native/lineage.hpp"
#include "collect/reading.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

namespace native = collect::native;

constexpr record::Nanoseconds patience = 20 * record::second;
constexpr std::size_t longest_termination_message = 4096;

// A command that uses CUDA and hangs must not start itself again.
std::vector<char*> variables_in(std::string& block) {
  std::vector<char*> variables;
  for (const std::string_view assignment : native::split(block, '\0')) {
    if (!assignment.starts_with("CUHANG_ON_DUMP=") && !assignment.starts_with("CUHANG_RUN="))
      variables.push_back(block.data() + (assignment.data() - block.data()));
  }
  variables.push_back(nullptr);
  return variables;
}

// Returns an error number. The path goes in as an argument, so the shell never reads it.
// With a session of its own, it outlives a launcher that ends the job.
int spawn(pid_t& child, const std::string& command, const std::string& path, char* const* variables) {
  // A file's name may hold blanks, and has lost any quotes that stood around the whole setting.
  const bool is_file = command.find('/') != std::string::npos && access(command.c_str(), X_OK) == 0;
  const std::string script = (is_file ? render::quoted(command) : command) + R"( "$@")";
  const std::array<const char*, 6> words = {"sh", "-c", script.c_str(), "CUHANG_ON_DUMP", path.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, record::collector_descriptor, "/dev/null", O_RDONLY, 0);
  sigset_t signals;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  constexpr short flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
  if (posix_spawnattr_setflags(&attributes, flags | POSIX_SPAWN_SETSID) != 0)  // Before glibc 2.26.
    posix_spawnattr_setflags(&attributes, flags | POSIX_SPAWN_SETPGROUP);
  const int failure =
      posix_spawn(&child, "/bin/sh", &actions, &attributes, const_cast<char**>(words.data()), variables);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return failure;
}

}  // namespace

void run_on_dump(const record::Settings& settings, const std::filesystem::path& path, pid_t pid) {
  const std::string command = collect::text_in(settings.on_dump);
  if (command.empty() || path.empty()) return;
  std::string block = native::environment_of(pid);
  if (block.empty()) block = native::read_proc_file("/proc/self/environ");
  pid_t child = 0;
  if (const int failure = spawn(child, command, path, variables_in(block).data()))
    return say(LogLevel::error, fmt::format("cannot run CUHANG_ON_DUMP: {}", std::strerror(failure)));
  int status = 0;
  if (!record::wait_until([&] { return waitpid(child, &status, WNOHANG) != 0; }, patience, 10 * record::millisecond)) {
    say(LogLevel::warn, "CUHANG_ON_DUMP is still running after 20 s, and is no longer waited for");
  } else if (status != 0) {
    say(LogLevel::warn, WIFEXITED(status) ? fmt::format("CUHANG_ON_DUMP ended with status {}", WEXITSTATUS(status))
                                          : fmt::format("CUHANG_ON_DUMP was ended by signal {}", WTERMSIG(status)));
  }
}

// The file is a mount point, so it is written in place.
void write_termination_log(const record::Settings& settings, const std::string& report) {
  const std::string path = collect::text_in(settings.termination_log);
  const auto before = path.empty() ? std::nullopt : native::read_regular_file(path, 1 << 20);
  if (!before) return;
  const std::size_t ours = before->starts_with("cuhang: ") ? 0 : std::min(before->find("\ncuhang: "), before->size());
  std::string text = (ours == 0 || report.empty() ? "" : "\n") + report;
  if (ours + text.size() > longest_termination_message)
    text.resize(text.rfind('\n', longest_termination_message - std::min(ours + 1, longest_termination_message)) + 1);
  const native::Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file || pwrite(file.get(), text.data(), text.size(), static_cast<off_t>(ours)) < 0 ||
      ftruncate(file.get(), static_cast<off_t>(ours + text.size())) != 0)
    say(LogLevel::warn, fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

}  // namespace cuhang::cli
