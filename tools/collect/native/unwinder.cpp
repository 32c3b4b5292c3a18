#include "collect/native/unwinder.hpp"

#include <deque>
#include <utility>

#include "record/code_address.hpp"

namespace cuhang::collect::native {
namespace {

constexpr std::size_t inner_frames_kept = 384;
constexpr std::size_t outer_frames_kept = 128;

// Frames that may be walked past in search of the outer ones, over all threads. An 8 MB stack holds no more.
constexpr std::size_t max_deep_steps = 1 << 19;

MachineFrame frame_at(unw_cursor_t& cursor) {
  MachineFrame frame;
  unw_get_reg(&cursor, UNW_REG_IP, &frame.address);
  unw_get_reg(&cursor, UNW_REG_SP, &frame.stack_pointer);
  return frame;
}

std::optional<std::uint64_t> frame_pointer_at(unw_cursor_t& cursor) {
  unw_word_t value = 0;
  return unw_get_reg(&cursor, cpu::frame_pointer, &value) == 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

enum class Unwinder::Ending { complete, no_table, no_frame_pointer, unreadable, too_deep };

struct Unwinder::Walk {
  std::deque<MachineFrame> frames;
  std::deque<MachineFrame> outer_frames;
  std::size_t omitted = 0;
  Ending ending = Ending::unreadable;
  std::optional<std::uint64_t> frame_pointer;  // In the last frame, where there are frame records.
  bool from_link_register = false;             // The last frame was reached without a change of stack pointer.
  bool may_lack_one = false;

  void add(const MachineFrame& frame) {
    (frames.size() < inner_frames_kept ? frames : outer_frames).push_back(frame);
    if (outer_frames.size() <= outer_frames_kept) return;
    outer_frames.pop_front();
    ++omitted;
  }

  [[nodiscard]] const MachineFrame& last() const { return outer_frames.empty() ? frames.back() : outer_frames.back(); }

  [[nodiscard]] const char* reason_for_ending() const {
    switch (ending) {
      case Ending::no_table: return "the last frame has no unwind information";
      case Ending::no_frame_pointer: return "the last frame needs a frame pointer, which only ptrace can read";
      case Ending::too_deep: return "the stack is too deep";
      default: return "the last frame's caller could not be read";
    }
  }

  [[nodiscard]] Backtrace backtrace() const {
    Backtrace result{.frames = {frames.begin(), frames.end()}, .is_complete = ending == Ending::complete};
    result.frames.insert(result.frames.end(), outer_frames.begin(), outer_frames.end());
    if (omitted != 0) {
      result.notes.push_back(std::to_string(omitted) + " frames are left out after the first " +
                             std::to_string(frames.size()));
    }
    if (may_lack_one) result.notes.emplace_back("the first frame's caller may be missing: only ptrace can read it");
    if (ending != Ending::complete) result.notes.push_back(std::string("cut short: ") + reason_for_ending());
    return result;
  }
};

Unwinder::Unwinder(const Memory& memory, const std::vector<Mapping>& mappings, const std::vector<LoadedModule>& modules)
    : memory_(memory), mappings_(mappings), tables_(memory_, modules) {}

Backtrace Unwinder::unwind(Sample sample) {
  const auto leaf = leave_undescribed_leaf(sample);
  Walk result = walk(sample);
  if (cpu::keeps_frame_records && !result.frames.empty()) finish_by_frame_records(sample, result);
  if (result.ending == Ending::no_frame_pointer) {
    if (auto longer = walk_with_deduced_frame_pointer(sample, result.last())) result = std::move(*longer);
  }
  if (leaf) result.frames.push_front(*leaf);
  return result.backtrace();
}

// glibc's unwind table for clone stops short of the system call, which is where posix_spawn waits.
std::optional<MachineFrame> Unwinder::leave_undescribed_leaf(Sample& sample) {
  const MachineFrame leaf{sample.registers.program_counter, sample.registers.stack_pointer};
  const auto top_of_stack = sample.word_at(leaf.stack_pointer);
  if (function_at(leaf.address) || !top_of_stack || !is_code(*top_of_stack)) return std::nullopt;
  auto caller = cpu::leave_leaf(memory_, sample.registers, *top_of_stack);
  if (!caller) return std::nullopt;
  sample.registers = std::move(*caller);
  return leaf;
}

Unwinder::Walk Unwinder::walk(const Sample& sample) {
  Walk result;
  unw_cursor_t cursor{};
  if (tables_.start(cursor, sample)) result.ending = follow(cursor, result);
  return result;
}

Unwinder::Ending Unwinder::follow(unw_cursor_t& cursor, Walk& walk) {
  MachineFrame frame = frame_at(cursor);
  bool interrupted = true;  // Whether the address is the next instruction to run, as opposed to a return address.
  for (;;) {
    const bool signal_return = cpu::is_signal_return(memory_, frame.address);
    if (!interrupted && !signal_return) --frame.address;
    walk.add(frame);
    if (walk.omitted != 0 && ++deep_steps_ > max_deep_steps) return Ending::too_deep;

    const bool has_table = signal_return || function_at(frame.address);
    if (cpu::keeps_frame_records) walk.frame_pointer = frame_pointer_at(cursor);
    const int stepped = unw_step(&cursor);
    const MachineFrame caller = frame_at(cursor);
    // Where libunwind cannot use a table it takes the link register, which after a call points into the function
    // itself.
    const bool stays = cpu::keeps_frame_records && caller.stack_pointer == frame.stack_pointer;
    const bool is_stale = stays && function_at(caller.address - 1) == function_at(frame.address) && has_table;
    // A handler may run on a stack of its own, and a function's last instructions on none.
    const bool moves_outward = signal_return || caller.stack_pointer + (interrupted ? 1 : 0) > frame.stack_pointer;
    const bool plausible = stepped > 0 && moves_outward && !is_stale && is_code(caller.address);
    if (!has_table) {
      // libunwind has assumed a frame pointer, which the function may not keep.
      if (!plausible || !cpu::follows_call(memory_, caller.address)) return Ending::no_table;
    } else if (stepped == 0) {
      return Ending::complete;
    } else if (!plausible) {
      return tables_.lacked_frame_pointer() ? Ending::no_frame_pointer : Ending::unreadable;
    }
    frame = caller;
    interrupted = signal_return;
    walk.from_link_register = stays;
  }
}

// libunwind before 1.7 cannot use the table of a function that signs its return address, and /proc shows no link
// register. Without a frame pointer the top of the stack is tried, where GCC puts the record; that is trusted only if
// it leads all the way to the start of the thread.
void Unwinder::finish_by_frame_records(const Sample& sample, Walk& walk) {
  if (walk.ending == Ending::too_deep || walk.frame_pointer == 0) return;
  Walk longer = walk;
  longer.may_lack_one = !walk.frame_pointer;
  longer.frame_pointer = walk.frame_pointer.value_or(walk.last().stack_pointer);
  longer.ending = follow_frame_records(sample, longer);
  const bool grew = longer.last().stack_pointer != walk.last().stack_pointer;
  if (walk.frame_pointer || (grew && longer.ending == Ending::complete)) {
    walk = std::move(longer);
  } else {
    walk.ending = Ending::no_frame_pointer;
  }
}

Unwinder::Ending Unwinder::follow_frame_records(const Sample& sample, Walk& walk) {
  const auto word = [&](std::uint64_t address) {
    const auto copied = sample.word_at(address);
    return copied ? copied : memory_.read<std::uint64_t>(address);
  };
  bool after_signal = false;
  bool may_change_stack = false;
  for (std::uint64_t at = *walk.frame_pointer, lowest = walk.last().stack_pointer; at != 0;) {
    const auto outer = word(at);
    const std::uint64_t address = record::code_address(word(at + sizeof at).value_or(0));
    if (outer == 0 && address == 0) break;
    const bool signal_return = is_code(address) && cpu::is_signal_return(memory_, address);
    if (!outer || (at < lowest && !may_change_stack) || !is_code(address) ||
        !(signal_return || cpu::follows_call(memory_, address))) {
      return Ending::unreadable;
    }
    lowest = at + 2 * sizeof at;
    const MachineFrame frame{signal_return ? address : address - 1, *outer != 0 ? *outer : lowest};
    if (!std::exchange(walk.from_link_register, false) || frame.address != walk.last().address) walk.add(frame);
    if (walk.omitted != 0 && ++deep_steps_ > max_deep_steps) return Ending::too_deep;
    // The kernel's own record follows that of the handler, and leads back to the interrupted stack.
    may_change_stack = std::exchange(after_signal, signal_return);
    at = *outer;
  }
  return Ending::complete;
}

// No function inside `last` saved the frame pointer, so the register still holds the value that `last` gave it.
// A deduced value is trusted only if it leads all the way to the start of the thread.
std::optional<Unwinder::Walk> Unwinder::walk_with_deduced_frame_pointer(Sample& sample, const MachineFrame& last) {
  const auto function = function_at(last.address);
  if (!function) return std::nullopt;
  const auto frame_pointer = cpu::deduce_frame_pointer(memory_, *function, last.stack_pointer);
  if (!frame_pointer) return std::nullopt;
  sample.registers.known[cpu::frame_pointer] = *frame_pointer;
  Walk result = walk(sample);
  if (result.ending != Ending::complete) return std::nullopt;
  return result;
}

bool Unwinder::is_code(std::uint64_t address) const {
  const Mapping* mapping = find_containing(mappings_, address);
  return mapping != nullptr && mapping->executable;
}

std::optional<std::uint64_t> Unwinder::function_at(std::uint64_t address) {
  const auto [entry, is_new] = functions_.try_emplace(address);
  if (is_new) entry->second = tables_.function_at(address);
  return entry->second;
}

}  // namespace cuhang::collect::native
