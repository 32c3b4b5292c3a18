#include "doctor/needs.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "collect/errand.hpp"
#include "collect/native/threads.hpp"
#include "dump/error.hpp"
#include "record/layout.hpp"

namespace cuhang::doctor {
namespace {

namespace fs = std::filesystem;
using collect::native::Descriptor;

// Returns errno, or zero.
int try_to_store(const fs::path& folder, std::size_t bytes) {
  std::string path = folder / ".cuhang-doctor-XXXXXX";
  const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) return errno;
  unlink(path.c_str());
  return posix_fallocate(file.get(), 0, static_cast<off_t>(bytes));
}

// The folder is made only for the first dump, inside the nearest one that exists.
int try_to_dump(fs::path folder) {
  constexpr std::size_t usual_dump = 256 << 10;
  while (access(folder.c_str(), F_OK) != 0 && errno == ENOENT && folder.has_relative_path())
    folder = folder.parent_path();
  return try_to_store(folder, usual_dump);
}

// As the library starts the executable that it carries.
bool runs_from_memory() {
  constexpr unsigned executable = 0x10;  // MFD_EXEC, which kernels before 6.3 refuse.
  Descriptor file(memfd_create("cuhang", MFD_CLOEXEC | executable));
  if (!file) file = Descriptor(memfd_create("cuhang", MFD_CLOEXEC));
  const std::string image = collect::native::read_proc_file("/proc/self/exe");
  if (write(file.get(), image.data(), image.size()) != static_cast<ssize_t>(image.size())) return false;
  const pid_t child = fork();
  if (child == 0) {
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    std::array<std::string, 2> words = {"cuhang", "--version"};
    const std::array<char*, 3> arguments = {words[0].data(), words[1].data(), nullptr};
    fexecve(file.get(), arguments.data(), &arguments.back());
    _exit(1);
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

Check in_child(const std::string& name, std::chrono::nanoseconds patience, const std::function<Check()>& check) {
  collect::Errand errand([&] {
    close(STDOUT_FILENO);
    const Descriptor nothing(open("/dev/null", O_WRONLY));
    const Check found = check();
    return static_cast<char>(found.outcome) + found.text + '\0' + found.advice;
  });
  if (!errand.wait(std::chrono::ceil<std::chrono::milliseconds>(patience)))
    return {name, Outcome::hung, "no answer in time",
            "Look for a file system that does not respond, or raise --timeout."};
  try {
    const std::string answer = errand.result();
    const std::size_t end = answer.find('\0', 1);
    return {name, static_cast<Outcome>(answer.at(0)), answer.substr(1, end - 1), answer.substr(end + 1)};
  } catch (const Error& error) {
    return {name, Outcome::failed, error.what()};
  }
}

Check check_preload(const fs::path& library) {
  if (dlopen(library.c_str(), RTLD_NOW) != nullptr) return {"", Outcome::ok, library};
  return {"", Outcome::failed, dlerror(), "Build cuhang on this machine, or on one whose glibc is no newer."};
}

Check check_record() {
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(record::Record))
    return {"", Outcome::failed, "the limit on a file's size is below the record's 2 MB", "Raise it with ulimit -f."};
  const int error = try_to_store(record::directory, sizeof(record::Record));
  if (error == 0) return {"", Outcome::ok, fmt::format("fits into {}", record::directory)};
  const std::string text = fmt::format("{}: {}", record::directory, std::strerror(error));
  const char* advice = "Make room there. In Docker, that is --shm-size.";
  if (!Descriptor(memfd_create("cuhang-record", MFD_CLOEXEC))) return {"", Outcome::failed, text, advice};
  return {"", Outcome::note, text + ", so a killed process will leave no record", advice};
}

Check check_collector(const fs::path& library) {
  std::signal(SIGXFSZ, SIG_IGN);
  if (runs_from_memory()) return {"", Outcome::ok, "starts from memory"};
  for (const std::string_view place : record::collector_places) {
    const fs::path path = library.parent_path().concat(place).lexically_normal();
    if (access(path.c_str(), X_OK) == 0)
      return {"", Outcome::ok, "cannot start from memory, so it is " + path.string()};
  }
  return {"", Outcome::failed, "cannot start from memory, and there is no cuhang beside the library",
          "Put the two files into one folder."};
}

Check check_stacks() {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) pause();
  }
  if (child < 0) fail_with_errno("no process could be started");
  const auto threads = collect::native::snapshot_threads(child);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  const dump::Thread thread = threads.empty() ? dump::Thread{} : threads.front().thread;
  if (thread.stack_method == "ptrace") return {"", Outcome::ok, "ptrace is allowed"};
  return {"", Outcome::note,
          thread.stack_note + ". Stacks will come from /proc and from inside the process, and a few may be cut short",
          "Give a container --cap-add SYS_PTRACE, or set kernel.yama.ptrace_scope to 1."};
}

Check check_dump_folder(const fs::path& folder, const fs::path& fallback) {
  std::signal(SIGXFSZ, SIG_IGN);
  const int error = try_to_dump(folder);
  if (error == 0) return {"", Outcome::ok, "can be written to " + folder.string()};
  const std::string text = fmt::format("{}: {}", folder.string(), std::strerror(error));
  const char* advice = "Set CUHANG_DIR to a folder that can be written.";
  if (try_to_dump(fallback) != 0) return {"", Outcome::failed, text, advice};
  return {"", Outcome::note, fmt::format("{}, so they will go to {}", text, fallback.string()), advice};
}

}  // namespace cuhang::doctor
