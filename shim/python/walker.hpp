// Reads a thread's Python frames from memory alone: no GIL, no allocation, no call into the interpreter.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "python/build.hpp"
#include "python/lines.hpp"
#include "python/text.hpp"

namespace cuhang::python {

struct Frame {
  std::string_view file;
  std::string_view function;  // Qualified from 3.11 on.
  std::uint32_t line = 0;
  bool entry = false;  // The outermost frame of one C-level evaluation call.
};

// A frame whose code has not been looked up yet.
struct RawFrame {
  Address address = 0;
  Address code = 0;
  std::int64_t offset = 0;  // In bytes of bytecode; negative before the first instruction.
  bool entry = false;

  bool operator==(const RawFrame&) const = default;
};

// What a Frame's names point into.
struct NameBuffer {
  std::array<char, 1024> file;
  std::array<char, 256> function;
};

enum class WalkEnd { outermost, limit, unreadable };

struct Walk {
  std::size_t count = 0;
  WalkEnd end = WalkEnd::outermost;
};

template <Reader Memory>
class Walker {
 public:
  // Both must outlive the walker, and the build must be supported.
  Walker(const Memory& memory, const Build& build)
      : memory_(memory), layout_(build.layout), code_type_(build.code_type) {}

  // The head of a thread's chain of frames: null if it runs no Python code.
  std::optional<Address> innermost(Address thread) const {
    if (layout_.thread.c_frame != absent) thread = follow(memory_, thread + layout_.thread.c_frame);
    return load<Address>(memory_, thread + layout_.thread.frame);
  }

  // Fills `out`, innermost first, from at most `out.size()` links of the chain. Links that a traceback would not show
  // are left out.
  Walk walk(Address link, std::span<RawFrame> out) const {
    std::size_t count = 0;
    for (std::size_t links = 0; link != 0; ++links) {
      if (links == out.size()) return {count, WalkEnd::limit};
      RawFrame frame{.address = link};
      const Link kind = layout_.has_frame_objects() ? read_frame_object(frame) : read_interpreter_frame(frame);
      const auto previous = load<Address>(memory_, link + layout_.frame.previous);
      if (kind == Link::unreadable || !previous) return {count, WalkEnd::unreadable};
      if (kind == Link::shown) out[count++] = frame;
      if (kind == Link::hidden && frame.entry && count > 0) out[count - 1].entry = true;
      link = *previous;
    }
    return {count, WalkEnd::outermost};
  }

  std::optional<Frame> describe(const RawFrame& frame, NameBuffer& names) const {
    const auto file = read_text(memory_, layout_, follow(memory_, frame.code + layout_.code.file), names.file);
    const auto name = read_text(memory_, layout_, follow(memory_, frame.code + layout_.code.name), names.function);
    const auto line = line_of(frame);
    if (!file || !name || !line) return std::nullopt;
    return Frame{*file, *name, static_cast<std::uint32_t>(std::max<std::int64_t>(*line, 0)), frame.entry};
  }

 private:
  enum class Link { shown, hidden, unreadable };

  static constexpr std::uint8_t owned_by_generator = 1;
  static constexpr std::uint8_t owned_by_evaluation = 3;  // Or above.
  static constexpr Address reference_tag = 3;             // 3.14 keeps flags in the low bits of a frame's references.
  static constexpr std::uint64_t longest_line_table = 16 << 20;

  bool read_code(RawFrame& frame) const {
    frame.code = follow(memory_, frame.address + layout_.frame.code) & ~reference_tag;
    return frame.code != 0 && follow(memory_, frame.code + layout_.object_type()) == code_type_;
  }

  Link read_frame_object(RawFrame& frame) const {
    const auto index = load<std::int32_t>(memory_, frame.address + layout_.frame.instruction);
    if (!index || !read_code(frame)) return Link::unreadable;
    frame.offset = std::int64_t{*index} * (layout_.minor == 9 ? 1 : 2);
    frame.entry = true;
    return Link::shown;
  }

  Link read_interpreter_frame(RawFrame& frame) const {
    const auto owner = load<std::uint8_t>(memory_, frame.address + layout_.frame.owner);
    if (!owner) return Link::unreadable;
    if (*owner >= owned_by_evaluation) {  // From 3.12 on each evaluation call links in a frame of its own.
      frame.entry = true;
      return Link::hidden;
    }
    if (!read_code(frame)) return Link::unreadable;
    const auto instruction = load<Address>(memory_, frame.address + layout_.frame.instruction);
    const auto prologue = load<std::int32_t>(memory_, frame.code + layout_.code_prologue());
    if (!instruction || !prologue) return Link::unreadable;
    frame.offset = static_cast<std::int64_t>(*instruction - bytecode_of(frame));
    frame.entry = layout_.frame.is_entry != absent &&
                  load<std::uint8_t>(memory_, frame.address + layout_.frame.is_entry).value_or(0) != 0;
    // The trampolines of specialised calls never leave their prologue either.
    const bool begun = *owner == owned_by_generator || frame.offset >= 2 * std::int64_t{*prologue};
    return begun ? Link::shown : Link::hidden;
  }

  // Without a GIL, 3.14 gives each thread a copy of the bytecode. The array of copies starts with its length.
  Address bytecode_of(const RawFrame& frame) const {
    const Address original = frame.code + layout_.code.fixed_size;
    if (layout_.frame.bytecode_copy == absent) return original;
    const Address copy = load<std::uint32_t>(memory_, frame.address + layout_.frame.bytecode_copy).value_or(0);
    if (copy == 0) return original;
    return follow(memory_, follow(memory_, frame.code + layout_.code.bytecode_copies) + sizeof(Address) * (1 + copy));
  }

  std::optional<std::int64_t> line_of(const RawFrame& frame) const {
    const Address bytes = follow(memory_, frame.code + layout_.code.line_table);
    const auto first = load<std::int32_t>(memory_, frame.code + layout_.code.first_line);
    const auto size = load<std::uint64_t>(memory_, bytes + layout_.object_length());
    if (!first || !size) return std::nullopt;
    if (frame.offset < 0) return *first;
    if (*size > longest_line_table) return 0;
    ByteStream table(memory_, bytes + layout_.bytes_data(), *size);
    const std::int64_t line = layout_.minor == 9    ? line_in_3_9(table, *first, frame.offset)
                              : layout_.minor == 10 ? line_in_3_10(table, *first, frame.offset)
                                                    : line_since_3_11(table, *first, frame.offset);
    if (table.failed()) return std::nullopt;
    return line;
  }

  const Memory& memory_;
  const Layout& layout_;
  Address code_type_;
};

}  // namespace cuhang::python
