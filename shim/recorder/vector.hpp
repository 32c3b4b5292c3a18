// A growing array of plain data that reports a lack of memory: the shim has no exceptions.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

namespace cuhang::recorder {

template <class T>
class Vector {
 public:
  Vector() = default;
  Vector(Vector&& other) noexcept { *this = std::move(other); }
  Vector& operator=(Vector&& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Vector() { std::free(items_); }

  // What it adds has no value yet.
  bool resize(std::size_t size) {
    if (size > capacity_) {
      const std::size_t capacity = std::max(size, 2 * capacity_);
      void* moved =
          std::realloc(items_, capacity * sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
      if (moved == nullptr) return false;
      items_ = static_cast<T*>(moved);
      capacity_ = capacity;
    }
    size_ = size;
    return true;
  }

  bool append(std::span<const T> more) {
    if (!resize(size_ + more.size())) return false;
    std::ranges::copy(more, end() - more.size());
    return true;
  }

  bool push(const T& item) { return append({&item, 1}); }

  template <class Predicate>
  void erase_if(Predicate unwanted) {
    size_ = std::remove_if(begin(), end(), unwanted) - begin();
  }

  [[nodiscard]] T* begin() const { return items_; }
  [[nodiscard]] T* end() const { return items_ + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  T& operator[](std::size_t index) const { return items_[index]; }

 private:
  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace cuhang::recorder
