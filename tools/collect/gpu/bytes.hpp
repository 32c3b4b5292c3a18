// Reads little-endian values from bytes that may be damaged.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <cstring>
#include <string_view>

#include "dump/error.hpp"

namespace cuhang::collect::gpu {

// Each function throws an Error rather than read past the end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::size_t left() const { return bytes_.size(); }

  std::string_view take(std::uint64_t size) {
    if (size > bytes_.size()) throw Error("some of it lies beyond the end");
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  // Up to a zero byte, which is skipped.
  std::string_view text() {
    const std::string_view taken = take(bytes_.find('\0'));
    take(1);
    return taken;
  }

  // LEB128. A negative one comes in two's complement.
  std::uint64_t number(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const auto byte = read<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte < 0x80) return is_signed && byte >= 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    throw Error("a number is too long");
  }

 private:
  std::string_view bytes_;
};

inline Cursor cursor_at(std::string_view bytes, std::uint64_t offset) {
  Cursor cursor(bytes);
  cursor.take(offset);
  return cursor;
}

inline std::string_view whole_file(Elf* elf) {
  std::size_t size = 0;
  const char* bytes = elf_rawfile(elf, &size);
  return {bytes, size};
}

inline std::string_view contents(Elf* elf, const GElf_Shdr& section) {
  return cursor_at(whole_file(elf), section.sh_offset).take(section.sh_size);
}

}  // namespace cuhang::collect::gpu
