#pragma once

#include <deque>
#include <utility>

namespace cuhang::fake {

// Handles stay readable for ever, so that a stale one is caught. As in the real driver, their addresses come back.
template <class Handle>
class Pool {
 public:
  static Handle* take(Handle value) {
    Pool& pool = instance();
    if (pool.spare_.empty()) return &pool.all_.emplace_back(std::move(value));
    Handle* handle = pool.spare_.front();
    pool.spare_.pop_front();
    *handle = std::move(value);
    return handle;
  }

  static void give_back(Handle* handle) {
    *handle = {};
    instance().spare_.push_back(handle);
  }

 private:
  static Pool& instance() {
    static auto* const pool = new Pool;
    return *pool;
  }

  std::deque<Handle> all_;
  std::deque<Handle*> spare_;
};

}  // namespace cuhang::fake
