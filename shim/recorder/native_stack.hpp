// Unwinds the calling thread's stack and interns it.
#pragma once

#include <array>
#include <cstdint>

#include "recorder/store.hpp"

namespace cuhang::recorder {

struct NativeStack {
  static constexpr std::size_t most_frames = 64;

  // A word on the stack that decided how the unwinding went on: a return address or a saved frame pointer.
  struct Witness {
    const std::uintptr_t* slot;
    std::uintptr_t value;
  };

  std::array<std::uintptr_t, most_frames> returns;  // Innermost first.
  std::size_t depth;
  // As long as the first few still hold, the next one lies inside the stack. If all hold, the stack is the same.
  std::array<Witness, 2 * most_frames> witnesses;
  std::size_t witness_count;
  bool witnessed;  // False if the unwinder did not show where it read a return address.
};

// Keeps the frames whose return address is stored at `base` or above.
void unwind(NativeStack& stack, const void* base);

// Leaves out cuhang's own frames. Returns zero if the store has no room.
Ref intern(Store& store, const NativeStack& stack);

}  // namespace cuhang::recorder
