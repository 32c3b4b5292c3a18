// Finds the real driver, and puts wrappers in the place of its functions.
#pragma once

#include <span>
#include <string_view>

#include "hooks/loader.hpp"

namespace cuhang::hooks {

struct DriverSymbol {
  const char* name;
  void* wrapper;  // What dlsym and cuGetProcAddress hand out.
};

struct DriverTarget {
  void* own;   // The driver's function.
  void* next;  // What a linked caller would have reached: that, or another preload's.
};

// Generated from the table, sorted by name.
std::span<const DriverSymbol> driver_symbols();
std::span<DriverTarget> driver_targets();
std::string_view call_types();

// Returns false while the program has not loaded a driver. It never loads one.
bool bind_driver();

// Null if nothing that is loaded has the function.
void* next_in_line(std::size_t index);

// Whether what a look-up found is the function that the target's wrapper ends up in.
bool is_wrappable(const DriverTarget& target, const void* found);

// Lets `cuhang run` know that this process has reached a driver.
void report_to_run();

const DriverSymbol* find_driver_symbol(const char* name);

// The result of cuGetProcAddress, after swapping the function that it stored for its wrapper.
int resolve(int result, const void* name, void* out);

}  // namespace cuhang::hooks
