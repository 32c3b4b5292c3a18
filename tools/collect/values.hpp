// Takes values out of bytes that may be too few.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace cuhang::collect {

template <class Array>
std::string_view bytes_of(const Array& array) {
  return {reinterpret_cast<const char*>(array.data()), sizeof array};
}

inline std::string_view after(std::string_view bytes, std::uint64_t count) {
  return bytes.substr(std::min<std::uint64_t>(count, bytes.size()));
}

// The value that some bytes begin with, padded with zeros if they are too few.
template <class T>
T value_from(std::string_view bytes) {
  T value{};
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

}  // namespace cuhang::collect
