// How one part of the record refers to another.
#pragma once

#include <cstdint>

namespace cuhang::record {

// Names an entry of the store: a serial number above the index of its first granule. Zero names nothing.
using Ref = std::uint32_t;

// A slot's sequence numbers go on when another stream takes it over, so a position never becomes wrong.
struct Position {
  std::uint64_t sequence : 48;
  std::uint64_t stream : 16;  // The slot plus one; zero for no position.
};

}  // namespace cuhang::record
