// The words that the record and the dump share. They name no API.
#pragma once

#include <cstdint>

namespace cuhang::record {

// What a call does. Those from `kernel` on queue an operation.
enum class Action : std::uint8_t {
  other,
  allocate,
  free,
  load,
  compile,
  sync,
  query,
  kernel,
  graph,
  copy,
  fill,
  memory,
  host_function,
  event_record,
  event_wait,
  value_wait,
  value_write,
};

// `program` is a process of its own, such as ptxas. The others run inside the program.
enum class Compiler : std::uint8_t { program, nvrtc, nvjitlink, opencl, ptx_jit, triton };

// In a communicator. `joining` and `leaving` last while the call that makes or ends it does.
enum class Membership : std::uint8_t { joining, member, leaving, left };

enum class StreamKind : std::uint8_t { legacy, per_thread, blocking, non_blocking };

// Whether a stream and the legacy stream of its context wait for each other.
constexpr bool follows_legacy(StreamKind kind) {
  return kind == StreamKind::per_thread || kind == StreamKind::blocking;
}

}  // namespace cuhang::record
