// Everything that the generated wrappers use.
#pragma once

#include <array>
#include <cstdint>

#include "hooks/call.hpp"
#include "hooks/compile_calls.hpp"
#include "hooks/driver.hpp"
#include "hooks/graph_calls.hpp"
#include "hooks/handlers.hpp"
#include "hooks/library.hpp"
#include "hooks/nccl_calls.hpp"
#include "hooks/opencl_progress.hpp"
#include "hooks/start_failures.hpp"

// A versioned symbol is exported under a hidden version. Only a caller that was linked against that release of the
// library binds to it, and a program that probes for the name with dlsym or a weak reference does not find it.
#ifdef __clang__
#define CUHANG_EXPORT_AS(versioned) CUHANG_EXPORT
#else
#define CUHANG_EXPORT_AS(versioned) CUHANG_EXPORT __attribute__((symver(versioned)))
#endif

namespace cuhang::hooks {

inline constexpr int no_such_function = 500;

// Structs that calls take by value.
struct Dim3 {
  unsigned x, y, z;
};

template <std::size_t size>
struct Bytes {
  std::array<std::uint64_t, size / 8> words;
};

}  // namespace cuhang::hooks
