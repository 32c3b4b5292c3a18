// How the frame walker sees an interpreter's memory, in this process or another.
// This folder runs inside the user's process: it throws nothing and needs nothing of the C++ runtime.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace cuhang::python {

using Address = std::uint64_t;

// `read` gives all of the bytes, or returns false.
template <class T>
concept Reader = requires(const T& reader, Address address, void* out, std::size_t size) {
  { reader.read(address, out, size) } -> std::same_as<bool>;
};

template <class T>
std::optional<T> load(const Reader auto& memory, Address address) {
  T value{};
  if (!memory.read(address, &value, sizeof value)) return std::nullopt;
  return value;
}

// Null also where the pointer cannot be read.
Address follow(const Reader auto& memory, Address address) { return load<Address>(memory, address).value_or(0); }

// Checks nothing: for the calling thread's own frames and what they keep alive.
struct OwnMemory {
  static bool read(Address address, void* out, std::size_t size) {
    std::memcpy(out, reinterpret_cast<const void*>(address), size);
    return true;
  }
};

}  // namespace cuhang::python
