#include "python/layout.hpp"

#include <array>

namespace cuhang::python {
namespace {

// Offsets are the same in the first and the latest patch release of each version.
constexpr std::array fixed_layouts{
    Layout{
        .minor = 9,
        .runtime = {.finalizing = 16, .interpreters = 32, .gil = 352},
        .interpreter = {.threads = 8},
        .thread = {.pthread = 176, .frame = 24},
        .frame = {.previous = 24, .code = 32, .instruction = 104},
        .code = {.file = 104, .name = 112, .first_line = 40, .line_table = 120, .fixed_size = 176},
        .text = {.ascii_data = 48, .other_data = 72},
    },
    Layout{
        .minor = 10,
        .runtime = {.finalizing = 16, .interpreters = 32, .gil = 352},
        .interpreter = {.threads = 8},
        .thread = {.pthread = 176, .frame = 24},
        .frame = {.previous = 24, .code = 32, .instruction = 96},
        .code = {.file = 104, .name = 112, .first_line = 40, .line_table = 120, .fixed_size = 176},
        .text = {.ascii_data = 48, .other_data = 72},
    },
    Layout{
        .minor = 11,
        .runtime = {.finalizing = 24, .interpreters = 40, .gil = 360},
        .interpreter = {.threads = 16},
        .thread = {.pthread = 152, .native_id = 160, .c_frame = 56, .frame = 8},
        .frame = {.previous = 48, .code = 32, .instruction = 56, .owner = 69, .is_entry = 68},
        .code = {.file = 112, .name = 128, .first_line = 72, .line_table = 136, .fixed_size = 184},
        .text = {.ascii_data = 48, .other_data = 72},
    },
    Layout{
        .minor = 12,
        .runtime = {.finalizing = 24, .interpreters = 40},
        .interpreter = {.threads = 72, .gil = 384},
        .thread = {.pthread = 136, .native_id = 144, .c_frame = 56, .frame = 0},
        .frame = {.previous = 8, .code = 0, .instruction = 56, .owner = 70},
        .code = {.file = 112, .name = 128, .first_line = 68, .line_table = 136, .fixed_size = 192},
        .text = {.ascii_data = 40, .other_data = 56},
    },
};

// Where `_Py_DebugOffsets` states each offset, in words.
constexpr std::array described_layouts{
    Layout{
        .minor = 13,
        .runtime = {.finalizing = 4, .interpreters = 5},
        .interpreter = {.next = 8, .threads = 9, .gil = 14},
        .thread = {.next = 21, .pthread = 24, .native_id = 25, .frame = 23},
        .frame = {.previous = 29, .code = 30, .instruction = 31, .owner = 33},
        .code = {.file = 35, .name = 37, .first_line = 39, .line_table = 38, .fixed_size = 43},
    },
    Layout{
        .minor = 14,
        .runtime = {.finalizing = 4, .interpreters = 5},
        .interpreter = {.next = 8, .threads = 9, .gil = 15},
        .thread = {.next = 24, .pthread = 27, .native_id = 28, .frame = 26},
        .frame = {.previous = 32, .code = 33, .instruction = 34, .owner = 36, .bytecode_copy = 38},
        .code = {.file = 40, .name = 42, .first_line = 44, .line_table = 43, .fixed_size = 48, .bytecode_copies = 49},
    },
};

constexpr std::uint64_t debug_cookie = 0x7970'6775'6265'6478;  // "xdebugpy"
constexpr std::size_t free_threaded_word = 2;
constexpr std::uint64_t largest_offset = 1 << 20;

std::optional<Layout> with_minor(std::span<const Layout> layouts, unsigned minor) {
  for (const Layout& layout : layouts) {
    if (layout.minor == minor) return layout;
  }
  return std::nullopt;
}

// Replaces each position in the table by the offset that stands there.
bool look_up_offsets(Layout& layout, std::span<const std::uint64_t> table) {
  auto& [minor, free_threaded, runtime, interpreter, thread, frame, code, text] = layout;
  for (Offset* field :
       {&runtime.finalizing, &runtime.interpreters, &interpreter.next, &interpreter.threads, &interpreter.gil,
        &thread.next,        &thread.pthread,       &thread.native_id, &thread.frame,        &frame.previous,
        &frame.code,         &frame.instruction,    &frame.owner,      &frame.bytecode_copy, &code.file,
        &code.name,          &code.first_line,      &code.line_table,  &code.fixed_size,     &code.bytecode_copies}) {
    if (*field == absent) continue;
    if (table[*field] > largest_offset) return false;
    *field = static_cast<Offset>(table[*field]);
  }
  return true;
}

}  // namespace

std::optional<Layout> fixed_layout(unsigned minor) { return with_minor(fixed_layouts, minor); }

std::optional<Layout> described_layout(unsigned minor, std::span<const std::uint64_t, debug_offset_words> table) {
  auto layout = with_minor(described_layouts, minor);
  if (!layout || table[0] != debug_cookie) return std::nullopt;
  layout->free_threaded = table[free_threaded_word] != 0;
  if (!layout->free_threaded) layout->frame.bytecode_copy = layout->code.bytecode_copies = absent;
  layout->text = {
      .ascii_data = layout->object_header() + 24,
      .other_data = layout->object_header() + 40,
      .kind_bit = layout->free_threaded && minor >= 14 ? 8U : 2U,
  };
  if (!look_up_offsets(*layout, table)) return std::nullopt;
  return layout;
}

}  // namespace cuhang::python
