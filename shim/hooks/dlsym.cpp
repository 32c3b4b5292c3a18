// The dlsym hook: the way in for programs that load a library themselves, as every CUDA runtime does the driver.
#include <cstring>

#include "hooks/driver.hpp"
#include "hooks/library.hpp"
#include "hooks/start_failures.hpp"
#include "record/shared.hpp"

namespace cuhang::hooks {
namespace {

// Another preload's hook, or else the loader's.
Dlsym next_dlsym() {
  static constinit Dlsym next = nullptr;
  if (record::load(next) == nullptr) record::store(next, reinterpret_cast<Dlsym>(find_symbol(RTLD_NEXT, "dlsym")));
  return record::load(next);
}

// The program's own look-up comes last, so that dlerror tells of that and nothing else.
void* look_up_driver_symbol(void* handle, const char* name) {
  const DriverSymbol& symbol = *find_driver_symbol(name);
  const bool has_driver = bind_driver();
  const DriverTarget& target = driver_targets()[&symbol - driver_symbols().data()];
  // A runtime of CUDA 12 or later stops here if the driver is older.
  if (has_driver && record::load(target.own) == nullptr && std::strcmp(name, "cuGetProcAddress_v2") == 0)
    note_runtime_loading();
  void* found = next_dlsym()(handle, name);
  if (found == nullptr) return nullptr;
  if (is_wrappable(target, found)) return symbol.wrapper;
  // A program that probes for the driver must not take our export for it.
  return record::load(target.next) == nullptr && is_in_cuhang(found) ? find_symbol(RTLD_NEXT, name) : found;
}

void* look_up_library_symbol(void* handle, const char* name) {
  void* found = next_dlsym()(handle, name);
  if (is_in_cuhang(found)) {
    // A program that probes for the library must not take our export for it.
    found = find_symbol(RTLD_NEXT, name);
    if (found == nullptr && handle == RTLD_DEFAULT) found = find_beside(__builtin_return_address(0), name);
    // Once more if there is none, so that dlerror says so.
    if (found == nullptr) return find_symbol(RTLD_NEXT, name);
  }
  return found == nullptr ? nullptr : find_named(library_symbols(), name)->wrapper_of(found);
}

}  // namespace

// Picks the function that answers. The hook jumps to it with the caller's return address in place, because the loader
// resolves RTLD_NEXT and RTLD_DEFAULT from there.
extern "C" [[gnu::used]] Dlsym cuhang_route_dlsym(void* handle, const char* name) {
  if (handle == RTLD_NEXT || name == nullptr) return next_dlsym();
  if (name[0] == 'c' && name[1] == 'u' && find_driver_symbol(name) != nullptr) return look_up_driver_symbol;
  const LibrarySymbol* symbol = find_named(library_symbols(), name);
  // Only the loader knows the caller's default scope, and no export of ours stands in its way if there are versions.
  return symbol == nullptr || (handle == RTLD_DEFAULT && symbol->is_versioned) ? next_dlsym() : look_up_library_symbol;
}

// A program built with AddressSanitizer refuses to start under any preload, unless told this.
CUHANG_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }

// ThreadSanitizer sees this library's calls of malloc and memcpy, but not the atomic steps that order them.
#ifndef __SANITIZE_THREAD__
CUHANG_EXPORT const char* __tsan_default_suppressions() { return "called_from_lib:libcuhang.so\n"; }
#endif

}  // namespace cuhang::hooks
