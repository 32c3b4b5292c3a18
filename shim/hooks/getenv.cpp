// Answers the variables by which the driver and NVTX are set up, so that the program's environment stays as it is.
#include <cstdlib>
#include <cstring>

#include "hooks/core_dump.hpp"
#include "hooks/loader.hpp"
#include "hooks/session.hpp"

namespace cuhang::hooks {
namespace {

// Until the constructor has run, looking the next one up is not safe: an allocator that is starting may be the caller.
char* (*next_getenv)(const char*) = secure_getenv;

[[gnu::constructor]] void find_next_getenv() {
  if (void* next = find_symbol(RTLD_NEXT, "getenv")) next_getenv = reinterpret_cast<decltype(next_getenv)>(next);
}

}  // namespace

CUHANG_EXPORT char* getenv(const char* name) noexcept {
  char* value = core_dump_variable(name, next_getenv(name));
  return value == nullptr && name[0] == 'N' && std::strcmp(name, "NVTX_INJECTION64_PATH") == 0
             ? const_cast<char*>(library_path())
             : value;
}

}  // namespace cuhang::hooks
