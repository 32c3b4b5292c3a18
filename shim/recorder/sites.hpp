// Names the calling thread's native and Python stacks, cheaply enough to do so for every operation.
// A native stack is unwound once. After that it is recognised by the return addresses that lie where they lay then.
#pragma once

#include "python/launch_site.hpp"
#include "recorder/native_stack.hpp"

namespace cuhang::recorder {

struct Site {
  Ref native;
  Ref python;

  bool operator==(const Site&) const = default;
};

// One for each thread.
class Sites {
 public:
  Sites(Store& store, const python::Interpreter& interpreter) : store_(store), interpreter_(interpreter) {}
  ~Sites();
  Sites(const Sites&) = delete;
  Sites& operator=(const Sites&) = delete;

  Site current();

 private:
  struct Known {
    Ref stack;
    std::uint32_t first;  // Its witnesses in offsets_ and values_.
    std::uint32_t count;
  };

  Ref current_native();
  Ref learn(std::uint64_t key, const std::byte* base);
  bool make_room(std::size_t witnesses);
  void forget_native();

  Store& store_;
  const python::Interpreter& interpreter_;
  std::uint32_t epoch_ = 0;
  std::uint32_t* offsets_ = nullptr;
  std::uintptr_t* values_ = nullptr;
  std::size_t used_ = 0;
  std::size_t capacity_ = 0;
  HandleMap<Known> known_;
  python::SiteCache python_;
  NativeStack scratch_;  // Not on the stack, which is the program's and may be small.
};

}  // namespace cuhang::recorder
