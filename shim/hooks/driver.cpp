#include "hooks/driver.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "hooks/gpu.hpp"
#include "hooks/library.hpp"
#include "hooks/start_failures.hpp"
#include "record/shared.hpp"
#include "recorder/unnoticed.hpp"

namespace cuhang::hooks {
namespace {

bool bound = false;

// Nsight Compute makes even the loader's dlsym answer with stand-ins, while cuGetProcAddress gives the driver's own.
// So does dlsym in a program that has an rpath.
bool bound_to_stand_ins = false;

bool is_in_driver(const void* address) {
  Dl_info module{};
  return dladdr(address, &module) != 0 && std::strstr(module.dli_fname, "libcuda.so") != nullptr;
}

const DriverSymbol* symbol_at(void* address) {
  Dl_info found{};
  const bool named = dladdr(address, &found) != 0 && found.dli_saddr == address && found.dli_sname != nullptr;
  return named ? find_driver_symbol(found.dli_sname) : nullptr;
}

// Threads that race here store the same values.
[[gnu::noinline]] bool look_for_driver() {
  const recorder::Unnoticed unnoticed;
  // RTLD_NEXT cannot see a driver that a plug-in loaded for itself. The handle is kept: the wrappers point into it.
  void* driver = dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY);
  if (driver == nullptr && find_symbol(RTLD_NEXT, "cuInit") != nullptr) driver = RTLD_NEXT;
  if (driver != nullptr) {
    for (std::size_t i = 0; i < driver_symbols().size(); ++i) {
      void* own = find_symbol(driver, driver_symbols()[i].name);
      void* next = find_symbol(RTLD_NEXT, driver_symbols()[i].name);
      record::store(driver_targets()[i].own, own);
      record::store(driver_targets()[i].next, next != nullptr ? next : own);
    }
    bind_own_calls(driver);
    bound_to_stand_ins = !is_in_driver(find_symbol(driver, "cuInit"));
    record::store(bound, true);
    report_to_run();
  }
  dlerror();  // Triton takes an error left here for its own.
  return driver != nullptr;
}

// A plug-in may have functions of the driver's names, which load the driver when they are called.
[[gnu::noinline]] void* find_stub(std::size_t index) {
  const recorder::Unnoticed unnoticed;
  void* stub = find_anywhere(driver_symbols()[index].name);
  dlerror();
  return stub;
}

}  // namespace

bool bind_driver() { return record::load(bound) || look_for_driver(); }

bool is_wrappable(const DriverTarget& target, const void* found) {
  const void* own = record::load(target.own);
  return own != nullptr && (found == own || (bound_to_stand_ins && is_in_driver(found)));
}

// The variable may have outlived its `cuhang run`, and the path may lead to something else by now.
void report_to_run() {
  static constinit std::atomic<pid_t> reported{0};
  const char* path = std::getenv("CUHANG_RUN");
  std::array<char, sizeof "/memfd:cuhang"> target{};
  if (path == nullptr || reported.exchange(getpid()) == getpid() ||
      readlink(path, target.data(), target.size() - 1) < 0)
    return;
  const int list = std::strcmp(target.data(), "/memfd:cuhang") == 0 ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (list < 0) return;
  dprintf(list, "%d\n", getpid());
  close(list);
}

void* next_in_line(std::size_t index) {
  void* next = bind_driver() ? record::load(driver_targets()[index].next) : nullptr;
  return next != nullptr ? next : find_stub(index);
}

const DriverSymbol* find_driver_symbol(const char* name) { return find_named(driver_symbols(), name); }

// By address and not by name: one name has several signatures, and a twin for per-thread streams.
int resolve(int result, const void* name, void* out) {
  // A runtime's first question has an empty name.
  if (name != nullptr && *static_cast<const char*>(name) == '\0') note_runtime_loading();
  auto* function = static_cast<void**>(out);
  if (result != 0 || function == nullptr || *function == nullptr) return result;
  const auto targets = driver_targets();
  const auto found = std::ranges::find(targets, *function, &DriverTarget::own);
  const DriverSymbol* symbol = found != targets.end() ? &driver_symbols()[found - targets.begin()]
                               : bound_to_stand_ins   ? symbol_at(*function)
                                                      : nullptr;
  if (symbol != nullptr && targets[symbol - driver_symbols().data()].own != nullptr) *function = symbol->wrapper;
  return result;
}

}  // namespace cuhang::hooks
