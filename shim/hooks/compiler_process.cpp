#include "hooks/compiler_process.hpp"

#include <alloca.h>

#include <cerrno>
#include <cstdarg>

#include "hooks/crashes.hpp"
#include "hooks/driver.hpp"
#include "hooks/rebinding.hpp"
#include "record/compilers.hpp"

namespace cuhang::hooks {
namespace {

void (*finish_session)() = nullptr;
const recorder::RecordFile* record_file = nullptr;
pid_t owner = 0;

// A record that is left behind must mean that the compiler was killed.
[[noreturn]] void finish_and_exit(int status) {
  finish_session();
  _exit(status);
}

// A wrapper that goes by a compiler's name ends by exec. If that fails, it is still watched, through the open file.
template <auto exec, class... Arguments>
int leave_by(Arguments... arguments) {
  if (getpid() == owner) record_file->remove();
  return exec(arguments...);
}

using Words = char* const*;

// execl and its kin.
template <int (*exec)(const char*, Words, Words), bool takes_environment>
int leave_by_list(const char* file, char* first, ...) {  // NOLINT(cert-dcl50-cpp)
  va_list list;
  std::size_t count = 1;
  va_start(list, first);
  for (const char* word = first; word != nullptr; word = va_arg(list, char*)) ++count;
  const Words environment = takes_environment ? va_arg(list, Words) : environ;
  va_end(list);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  va_start(list, first);
  for (std::size_t i = 0; i < count; ++i) words[i] = i == 0 ? first : va_arg(list, char*);
  va_end(list);
  return leave_by<exec>(file, words, environment);
}

template <class Function>
Rebinding rebinding(const char* name, Function* replacement) {
  return {name, reinterpret_cast<void*>(replacement)};
}

// ccache and its kin go by the name of the compiler that they start.
bool is_cache() {
  std::array<char, 4096> path;
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  return length > 0 && std::string_view(path.data(), length).ends_with("cache");
}

}  // namespace

bool is_compiler_process() { return record::is_cuda_compiler(program_invocation_short_name) && !is_cache(); }

void watch_compiler(record::Record& record, const recorder::RecordFile& file, void (*finish)()) {
  finish_session = finish;
  record_file = &file;
  owner = getpid();
  rebind_imports(std::array{
      rebinding("_exit", finish_and_exit),
      rebinding("_Exit", finish_and_exit),
      rebinding("execv", &leave_by<execv, const char*, Words>),
      rebinding("execvp", &leave_by<execvp, const char*, Words>),
      rebinding("execve", &leave_by<execve, const char*, Words, Words>),
      rebinding("execvpe", &leave_by<execvpe, const char*, Words, Words>),
      rebinding("fexecve", &leave_by<fexecve, int, Words, Words>),
      rebinding("execl", &leave_by_list<execve, false>),
      rebinding("execle", &leave_by_list<execve, true>),
      rebinding("execlp", &leave_by_list<execvpe, false>),
  });
  if (record.settings.timeout != 0) catch_crashes(record, file);
  report_to_run();  // Only now does a record that is left behind mean SIGKILL.
}

}  // namespace cuhang::hooks
