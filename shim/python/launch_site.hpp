// Names the calling thread's Python stack by one number, cheaply enough to do so at every launch.
#pragma once

#include <cstdint>

#include "python/interpreter.hpp"
#include "python/site_table.hpp"
#include "python/walker.hpp"

namespace cuhang::python {

// One for each thread. It allocates nothing until it sees a Python frame, and under 300 KB ever.
class SiteCache {
 public:
  // Of a deeper stack the innermost part is kept. From 3.12 on, each call from C into Python counts as one more link.
  static constexpr std::size_t most_links = 160;

  SiteCache() = default;
  SiteCache(const SiteCache&) = delete;
  SiteCache& operator=(const SiteCache&) = delete;
  ~SiteCache();

  // The current site, or 0 with no Python frames. For a stack that it does not remember, it calls
  // `uint32_t intern(uint32_t outer, const Frame&)` for each frame from the outermost inwards, with 0 as the first
  // `outer`, and the last answer is the site. A frame's names last only for that call. An answer of 0 means "no room":
  // it ends the calls and is not remembered.
  template <class Intern>
  std::uint32_t current(const Interpreter& interpreter, Intern&& intern) {
    if (!interpreter.known()) return 0;
    auto call = [&intern](std::uint32_t outer, const Frame& frame) -> std::uint32_t { return intern(outer, frame); };
    return find_site(interpreter, {&call, [](void* erased, std::uint32_t outer, const Frame& frame) {
                                     return (*static_cast<decltype(call)*>(erased))(outer, frame);
                                   }});
  }

  // For when the numbers that `intern` gave no longer hold.
  void clear() { table_.clear(); }

 private:
  struct Scratch;
  struct Interner {
    void* context;
    std::uint32_t (*call)(void* context, std::uint32_t outer, const Frame& frame);
  };

  std::uint32_t find_site(const Interpreter& interpreter, Interner intern);
  std::uint32_t intern_stack(const Build& build, Address innermost, Interner intern);
  void remember(const SiteTable::Key& key, std::uint32_t site);

  SiteTable table_;
  Scratch* scratch_ = nullptr;  // Not on the stack, which is the host's and may be small.
};

}  // namespace cuhang::python
