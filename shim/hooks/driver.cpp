#include "hooks/driver.hpp"

#include <algorithm>
#include <cstring>

#include "hooks/gpu.hpp"
#include "record/shared.hpp"

namespace cuhang::hooks {
namespace {

bool bound = false;

// Threads that race here store the same values.
[[gnu::noinline]] bool look_for_driver() {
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
    record::store(bound, true);
  }
  dlerror();  // Triton takes an error left here for its own.
  return driver != nullptr;
}

}  // namespace

bool bind_driver() { return record::load(bound) || look_for_driver(); }

void* next_in_line(std::size_t index) { return bind_driver() ? record::load(driver_targets()[index].next) : nullptr; }

const DriverSymbol* find_driver_symbol(const char* name) {
  const auto symbols = driver_symbols();
  const auto before = [](const char* left, const char* right) { return std::strcmp(left, right) < 0; };
  const auto found = std::ranges::lower_bound(symbols, name, before, &DriverSymbol::name);
  return found != symbols.end() && std::strcmp(found->name, name) == 0 ? &*found : nullptr;
}

// By address and not by name: one name has several signatures, and a twin for per-thread streams.
int resolve(int result, void* out) {
  auto* function = static_cast<void**>(out);
  if (result != 0 || function == nullptr || *function == nullptr) return result;
  const auto targets = driver_targets();
  const auto found = std::ranges::find(targets, *function, &DriverTarget::own);
  if (found != targets.end()) *function = driver_symbols()[found - targets.begin()].wrapper;
  return result;
}

}  // namespace cuhang::hooks
