// What the recorder and the watchdog need from the GPU's API. hooks/gpu.cpp provides it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "record/layout.hpp"

namespace cuhang::recorder::gpu {

using Handle = void*;

// Stand for the default streams of the calling thread's context.
inline constexpr std::uintptr_t legacy_stream = 1;
inline constexpr std::uintptr_t per_thread_stream = 2;

// What a query answers. Any other value is the error that a fault left behind.
inline constexpr int passed = 0;
inline constexpr int not_yet = 600;

Handle current_context();

// Makes a context current for a while.
class InContext {
 public:
  explicit InContext(Handle context);
  ~InContext();
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  bool pushed_;
};

struct StreamFacts {
  Handle context;
  record::StreamKind kind;
};

std::optional<StreamFacts> describe_stream(Handle stream);
bool is_capturing(Handle stream);

// These three concern the current context.
std::optional<int> current_device();
bool has_exact_start_markers(const record::Gpu& gpu);
void create_markers(std::span<Handle> markers);

bool queue_marker(Handle marker, Handle stream);

// A query invalidates an open capture, unless its thread has called this.
void allow_queries_during_capture();
int query_marker(Handle marker);
int query_stream(Handle stream);

// A kernel is either a module's function or a library's kernel. The name is null where the driver cannot tell.
bool names_kernels();
const char* kernel_name(Handle kernel, bool& of_library);
std::optional<std::size_t> parameter_size(Handle kernel, bool of_library, std::size_t index);

// These two concern the current context. Each gives zeros where the driver cannot tell.
record::KernelLimits kernel_limits(Handle kernel, bool of_library);
int blocks_per_multiprocessor(Handle kernel, const record::Geometry& geometry);

}  // namespace cuhang::recorder::gpu
