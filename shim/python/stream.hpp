#pragma once

#include <algorithm>
#include <array>

#include "python/reader.hpp"

namespace cuhang::python {

// Hands out a range of memory byte by byte, and reads it in chunks. It yields zeros past its end or a failed read.
template <Reader Memory>
class ByteStream {
 public:
  ByteStream(const Memory& memory, Address begin, std::uint64_t size) : memory_(memory), next_(begin), unread_(size) {}

  bool more() { return position_ < filled_ || refill(); }
  std::uint8_t take() { return more() ? chunk_[position_++] : 0; }
  bool failed() const { return failed_; }

 private:
  bool refill() {
    if (unread_ == 0 || failed_) return false;
    const std::size_t size = std::min<std::uint64_t>(unread_, chunk_.size());
    failed_ = !memory_.read(next_, chunk_.data(), size);
    if (failed_) return false;
    next_ += size;
    unread_ -= size;
    position_ = 0;
    filled_ = size;
    return true;
  }

  const Memory& memory_;
  Address next_;
  std::uint64_t unread_;
  std::size_t position_ = 0;
  std::size_t filled_ = 0;
  bool failed_ = false;
  std::array<std::uint8_t, 256> chunk_;
};

}  // namespace cuhang::python
