// Python's strings as UTF-8.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "python/layout.hpp"
#include "python/stream.hpp"

namespace cuhang::python {
namespace detail {

// Returns the number of bytes written: none if the character does not fit.
inline std::size_t encode_utf8(std::uint32_t point, std::span<char> out) {
  // This is how Python holds a byte of a file name that was not UTF-8. The byte itself keeps the path usable.
  const bool escaped_byte = point >= 0xdc80 && point <= 0xdcff;
  if (!escaped_byte && ((point >= 0xd800 && point <= 0xdfff) || point > 0x10ffff)) point = 0xfffd;
  const std::size_t size = point < 0x80 || escaped_byte ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  if (size > out.size()) return 0;
  for (std::size_t i = size - 1; i > 0; --i, point >>= 6) out[i] = static_cast<char>(0x80 | (point & 0x3f));
  out[0] = static_cast<char>(size == 1 ? point : (0xff00 >> size) | point);
  return size;
}

std::size_t transcode(auto& characters, unsigned width, std::span<char> out) {
  std::size_t used = 0;
  while (characters.more()) {
    std::uint32_t point = 0;
    for (unsigned i = 0; i < width; ++i) point |= std::uint32_t{characters.take()} << (8 * i);
    const std::size_t size = encode_utf8(point, out.subspan(used));
    if (size == 0) break;
    used += size;
  }
  return used;
}

}  // namespace detail

// The string at `object`, written to `out` and cut between characters where that is too small.
std::optional<std::string_view> read_text(const Reader auto& memory, const Layout& layout, Address object,
                                          std::span<char> out) {
  const auto length = load<std::uint64_t>(memory, object + layout.object_length());
  const auto state = load<std::uint32_t>(memory, object + layout.text_state());
  if (!length || !state) return std::nullopt;
  const unsigned bits = *state >> layout.text.kind_bit;
  const unsigned width = bits & 7;
  if (width != 1 && width != 2 && width != 4) return std::nullopt;
  const bool compact = bits & 8;
  const bool ascii = bits & 16;

  // An instance of a subclass of str has a pointer where the characters would be.
  const Address data = compact ? object + (ascii ? layout.text.ascii_data : layout.text.other_data)
                               : follow(memory, object + layout.text.other_data);
  const std::size_t count = std::min<std::uint64_t>(*length, out.size());
  if (ascii) {
    if (!memory.read(data, out.data(), count)) return std::nullopt;
    return std::string_view(out.data(), count);
  }
  ByteStream characters(memory, data, count * width);
  const std::size_t size = detail::transcode(characters, width, out);
  if (characters.failed()) return std::nullopt;
  return std::string_view(out.data(), size);
}

}  // namespace cuhang::python
