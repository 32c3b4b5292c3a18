// Where 64-bit CPython keeps what the walker reads. Fields are byte offsets unless they say otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace cuhang::python {

using Offset = std::uint32_t;
inline constexpr Offset absent = UINT32_MAX;

struct Layout {
  struct Runtime {
    Offset finalizing = 0;
    Offset interpreters = 0;
    Offset gil = absent;  // The GIL itself, where all interpreters share one.
  };
  struct InterpreterState {
    Offset next = 0;
    Offset threads = 0;
    Offset gil = absent;  // A pointer to it.
  };
  struct ThreadState {
    Offset next = 8;
    Offset pthread = 0;
    Offset native_id = absent;
    Offset c_frame = absent;  // Where there is one, `frame` is an offset in what this points to.
    Offset frame = 0;
  };
  struct FrameState {
    Offset previous = 0;
    Offset code = 0;
    Offset instruction = 0;  // A 32-bit index before 3.11, then a pointer.
    Offset owner = absent;
    Offset is_entry = absent;
    Offset bytecode_copy = absent;  // An index into the code's `bytecode_copies`.
  };
  struct Code {
    Offset file = 0;
    Offset name = 0;
    Offset first_line = 0;
    Offset line_table = 0;
    Offset fixed_size = 0;  // From 3.11 on, the bytecode follows.
    Offset bytecode_copies = absent;
  };
  struct Text {
    Offset ascii_data = 0;
    Offset other_data = 0;
    unsigned kind_bit = 2;  // The lowest of three bits in the state, which `compact` and `ascii` follow.
  };

  unsigned minor = 0;
  bool free_threaded = false;
  Runtime runtime;
  InterpreterState interpreter;
  ThreadState thread;
  FrameState frame;
  Code code;
  Text text;

  // Before 3.11 a frame is an object, and has a C-level evaluation call of its own.
  constexpr bool has_frame_objects() const { return minor < 11; }

  constexpr Offset object_header() const { return free_threaded ? 32 : 16; }
  constexpr Offset object_type() const { return object_header() - 8; }
  constexpr Offset object_length() const { return object_header(); }
  constexpr Offset bytes_data() const { return object_header() + 16; }
  constexpr Offset text_state() const { return object_header() + 16; }
  constexpr Offset type_name() const { return object_header() + 8; }
  constexpr Offset type_fixed_size() const { return object_header() + 16; }
  constexpr Offset type_destructor() const { return object_header() + 32; }
  constexpr Offset code_prologue() const { return code.fixed_size - (code.bytecode_copies == absent ? 16 : 24); }

  constexpr Offset gil_holder() const { return free_threaded ? 16 : 8; }
  constexpr Offset gil_locks() const { return gil_holder() + 24; }  // Two condition variables, each with a mutex.
};

// For CPython 3.`minor`, up to 3.12.
std::optional<Layout> fixed_layout(unsigned minor);

// From 3.13 on `_PyRuntime` starts with a table of offsets, of which this many words are needed.
inline constexpr std::size_t debug_offset_words = 50;
std::optional<Layout> described_layout(unsigned minor, std::span<const std::uint64_t, debug_offset_words> table);

}  // namespace cuhang::python
