#include "hooks/compiler_process.hpp"

#include <cerrno>

#include "hooks/crashes.hpp"
#include "hooks/driver.hpp"
#include "hooks/rebinding.hpp"
#include "record/compilers.hpp"

namespace cuhang::hooks {
namespace {

void (*finish_session)() = nullptr;

// A record that is left behind must mean that the compiler was killed.
[[noreturn]] void finish_and_exit(int status) {
  finish_session();
  _exit(status);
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
  rebind_imports(std::array{Rebinding{"_exit", reinterpret_cast<void*>(finish_and_exit)},
                            Rebinding{"_Exit", reinterpret_cast<void*>(finish_and_exit)}});
  report_to_run();
  if (record.settings.timeout != 0) catch_crashes(record, file);
}

}  // namespace cuhang::hooks
