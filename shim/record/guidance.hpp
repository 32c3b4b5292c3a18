// What the program has told cuhang through api/cuhang.h.
#pragma once

#include <array>
#include <cstdint>

#include "record/clock.hpp"

namespace cuhang::record {

struct Step {
  std::uint32_t version;
  Nanoseconds began_at;
  std::array<char, 128> label;
};

// It stays after it has ended, until its slot's turn comes again.
struct Section {
  std::uint32_t open_as;  // Its number, which modulo the count of slots is its slot. Zero once it has ended.
  Nanoseconds timeout;
  Nanoseconds began_at;
  Nanoseconds ended_at;
};

struct Guidance {
  Step step;
  std::uint32_t sections_begun;
  std::array<Section, 32> sections;
  std::int32_t asking_thread;
  std::uint32_t dumps_asked;
  std::uint32_t dumps_handled;  // What `dumps_asked` was when the last dump began.
  std::uint32_t dumps_saved;    // The same, for the last that was saved.
  std::uint32_t dumps_taken;
};

}  // namespace cuhang::record
