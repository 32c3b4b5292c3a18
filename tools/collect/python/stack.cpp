#include "collect/python/stack.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "collect/native/cached_memory.hpp"
#include "python/walker.hpp"

namespace cuhang::collect::python {
namespace {

using cuhang::python::RawFrame;
using cuhang::python::WalkEnd;
using cuhang::python::Walker;

constexpr std::size_t most_links = 2048;
constexpr int attempts = 3;

// A tight loop passes through few states, so two readings could well be torn in the same way.
constexpr int readings = 8;

// Memory for one pass over a stack: each page is fetched once, and damaged lengths cannot make the pass endless.
class PassMemory {
 public:
  explicit PassMemory(const native::Memory& memory) : pages_(memory) {}

  bool read(Address address, void* out, std::size_t size) const {
    if (size > allowance_) return false;
    allowance_ -= size;
    return pages_.read(address, out, size);
  }

 private:
  mutable native::CachedMemory pages_;
  mutable std::size_t allowance_ = 64 << 20;
};

struct Reading {
  std::vector<RawFrame> frames;
  WalkEnd end = WalkEnd::unreadable;

  bool operator==(const Reading&) const = default;
};

// How many of the outermost frames held still. The next one in counts too if only its line changed.
std::size_t steady_frames(const Reading& first, const Reading& second) {
  const auto [a, b] =
      std::mismatch(first.frames.rbegin(), first.frames.rend(), second.frames.rbegin(), second.frames.rend());
  const bool same_call =
      a != first.frames.rend() && b != second.frames.rend() && a->address == b->address && a->code == b->code;
  return static_cast<std::size_t>(a - first.frames.rbegin()) + (same_call ? 1 : 0);
}

PythonStack assemble(std::span<const std::optional<PythonFrame>> frames, WalkEnd end) {
  PythonStack stack;
  for (const auto& frame : frames) {
    if (!frame) break;
    stack.frames.push_back(*frame);
  }
  if (end == WalkEnd::unreadable || stack.frames.size() < frames.size()) {
    stack.note = "its Python stack is cut short at a frame that cannot be read";
  } else if (end == WalkEnd::limit) {
    stack.note = "only the innermost " + std::to_string(frames.size()) + " Python frames were read";
  }
  return stack;
}

class StackReader {
 public:
  struct Attempt {
    PythonStack stack;
    bool settled = false;
  };

  StackReader(const native::Memory& memory, const Build& build, Address state)
      : memory_(memory), build_(build), state_(state) {}

  // Names are read between readings, so the code that they come from was alive.
  Attempt attempt() {
    Reading first = read();
    for (int i = 1; i < readings && first.end == WalkEnd::unreadable; ++i) first = read();
    const std::vector<std::optional<PythonFrame>> frames = describe(first);
    std::size_t steady = first.end == WalkEnd::unreadable ? 0 : frames.size();
    bool settled = true;
    for (int i = 1; i < readings; ++i) {
      const Reading again = read();
      settled = settled && again == first;
      if (again.end != WalkEnd::unreadable) steady = std::min(steady, steady_frames(first, again));
    }
    if (settled) return {assemble(frames, first.end), true};
    PythonStack stack = assemble(std::span(frames).last(steady), first.end);
    stack.note = "it was running Python code, so its innermost Python frames may be missing";
    return {stack, false};
  }

 private:
  Reading read() {
    const PassMemory memory(memory_);
    const Walker walker(memory, build_);
    const auto innermost = walker.innermost(state_);
    if (!innermost) return {};
    const auto [count, end] = walker.walk(*innermost, room_);
    return {{room_.data(), room_.data() + count}, end};
  }

  std::vector<std::optional<PythonFrame>> describe(const Reading& reading) const {
    const PassMemory memory(memory_);
    const Walker walker(memory, build_);
    cuhang::python::NameBuffer names;
    std::vector<std::optional<PythonFrame>> frames;
    for (const RawFrame& raw : reading.frames) {
      auto& described = frames.emplace_back();
      if (const auto frame = walker.describe(raw, names)) {
        described = PythonFrame{std::string(frame->file), std::string(frame->function), frame->line, frame->entry};
      }
    }
    return frames;
  }

  const native::Memory& memory_;
  const Build& build_;
  Address state_;
  std::vector<RawFrame> room_ = std::vector<RawFrame>(most_links);
};

}  // namespace

PythonStack read_stack(const native::Memory& memory, const Build& build, Address thread_state) {
  StackReader reader(memory, build, thread_state);
  PythonStack best;
  for (int i = 0; i < attempts; ++i) {
    auto [stack, settled] = reader.attempt();
    if (settled) return stack;
    if (stack.frames.size() >= best.frames.size()) best = std::move(stack);
  }
  return best;
}

}  // namespace cuhang::collect::python
