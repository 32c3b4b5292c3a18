#include "collect/python/exceptions.hpp"

#include <algorithm>

#include "python/walker.hpp"

namespace cuhang::collect::python {
namespace {

using cuhang::python::follow;

constexpr Address word = sizeof(Address);
constexpr std::size_t longest_list = 1024;
constexpr std::size_t longest_message = 512;
constexpr std::size_t most_arguments = 4;
constexpr std::size_t most_entries = 512;
constexpr Address interpreter_reach = 16 << 10;  // The pointer to sys.__dict__ lies within so many bytes.
constexpr Address type_flags = 19;               // In words, after the object's header.
constexpr std::uint64_t is_text = 1U << 28;
constexpr std::uint64_t is_dictionary = 1U << 29;
constexpr std::uint64_t is_exception = 1U << 30;

// The process runs on meanwhile, so every object's type is checked before it is believed.
class Objects {
 public:
  Objects(const native::Memory& memory, const Build& build) : memory_(memory), build_(build), layout_(build.layout) {}

  // A generator has an entry of its own on this list, which is empty unless it is handling something itself.
  [[nodiscard]] std::optional<PythonException> handled_by(Address state) const {
    const bool is_triple = layout_.minor < 11;
    Address entry = follow(memory_, state + layout_.thread.pthread - 4 * word);
    for (std::size_t i = 0; entry != 0 && i < longest_list; ++i) {
      if (auto found = exception_at(follow(memory_, entry + (is_triple ? word : 0)))) return found;
      entry = follow(memory_, entry + (is_triple ? 3 : 1) * word);
    }
    return std::nullopt;
  }

  // The offset of sys.__dict__ differs even between builds of one release, so it is recognised by its contents.
  [[nodiscard]] std::optional<PythonException> last_value() const {
    Address interpreter = follow(memory_, build_.runtime + layout_.runtime.interpreters);
    for (std::size_t i = 0; i < longest_list && follow(memory_, interpreter + layout_.interpreter.next) != 0; ++i)
      interpreter = follow(memory_, interpreter + layout_.interpreter.next);
    std::vector<Address> pointers(interpreter_reach / word);
    memory_.read_some(interpreter, pointers.data(), interpreter_reach);
    for (const Address object : pointers) {
      if (object == 0 || !has_flag(object, is_dictionary)) continue;
      const auto entries = entries_of(object);
      if (entries.empty() || text_of(entries[0].first) != "__name__" || text_of(entries[0].second) != "sys") continue;
      const auto last = std::find_if(entries.rbegin(), entries.rend(),
                                     [&](const auto& entry) { return text_of(entry.first) == "last_value"; });
      if (last != entries.rend()) return exception_at(last->second);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Address member(Address object, Address index) const {
    return follow(memory_, object + layout_.object_header() + index * word);
  }

  [[nodiscard]] Address type_of(Address object) const { return follow(memory_, object + layout_.object_type()); }

  [[nodiscard]] bool has_flag(Address object, std::uint64_t flag) const {
    const Address type = type_of(object);
    return type != 0 && (member(type, type_flags) & flag) != 0;
  }

  [[nodiscard]] std::string type_name(Address object) const {
    return memory_.read_string(follow(memory_, type_of(object) + layout_.type_name()), 128);
  }

  [[nodiscard]] std::string text_of(Address object) const {
    std::array<char, longest_message> room;
    return has_flag(object, is_text) ? std::string(read_text(memory_, layout_, object, room).value_or("")) : "";
  }

  // Keys and values. The entries follow a table of indices, and begin with a hash unless all keys are strings.
  [[nodiscard]] std::vector<std::pair<Address, Address>> entries_of(Address dictionary) const {
    const Address keys = member(dictionary, 2);
    const bool is_old = layout_.minor < 11;
    const Address size = follow(memory_, keys + word);
    const Address index_bytes = is_old ? size * (size <= 0xff ? 1 : 2) : Address{1} << (size >> 8 & 0x1f);
    const Address width = is_old || (size >> 16 & 0xff) == 0 ? 3 : 2;
    const Address count_at = keys + (is_old ? 4 : 3) * word;
    std::vector<Address> words(width * std::min<Address>(follow(memory_, count_at), most_entries));
    std::vector<std::pair<Address, Address>> entries;
    if (!memory_.read(count_at + word + index_bytes, words.data(), words.size() * word)) return entries;
    for (std::size_t end = width; end <= words.size(); end += width)
      entries.emplace_back(words[end - 2], words[end - 1]);
    return entries;
  }

  // An exception holds its dictionary, its arguments, from 3.11 its notes, its traceback and its context.
  [[nodiscard]] std::optional<PythonException> exception_at(Address object) const {
    if (!has_flag(object, is_exception)) return std::nullopt;
    const Address traceback = layout_.minor < 11 ? 2 : 3;
    const Address context = member(object, traceback + 1);
    if (type_name(object) == "SystemExit" && has_flag(context, is_exception)) object = context;
    return PythonException{type_name(object), message_of(member(object, 1)), false,
                           frames_of(member(object, traceback))};
  }

  [[nodiscard]] std::string message_of(Address arguments) const {
    std::string message;
    if (type_name(arguments) != "tuple") return message;
    const Address first = layout_.minor < 14 ? 1 : 2;  // From 3.14 a tuple remembers its hash.
    for (Address i = 0; i < std::min<Address>(member(arguments, 0), most_arguments); ++i) {
      const std::string text = text_of(member(arguments, first + i));
      message += (message.empty() || text.empty() ? "" : ", ") + text;
    }
    return message;
  }

  // A traceback holds the next one inwards, a frame object, and the offset of the instruction.
  [[nodiscard]] std::vector<PythonFrame> frames_of(Address traceback) const {
    const cuhang::python::Walker walker(memory_, build_);
    cuhang::python::NameBuffer names;
    std::vector<PythonFrame> frames;
    for (; frames.size() < longest_list && type_name(traceback) == "traceback"; traceback = member(traceback, 0)) {
      const Address frame = layout_.has_frame_objects() ? member(traceback, 1) : member(member(traceback, 1), 1);
      const Address code = follow(memory_, frame + layout_.frame.code) & ~Address{3};
      const auto offset = static_cast<std::int32_t>(member(traceback, 2));
      const auto described =
          type_of(code) == build_.code_type ? walker.describe({frame, code, offset}, names) : std::nullopt;
      if (!described) return {};
      frames.push_back({std::string(described->file), std::string(described->function), described->line});
    }
    std::ranges::reverse(frames);
    return frames;
  }

  const native::Memory& memory_;
  const Build& build_;
  const Layout& layout_;
};

}  // namespace

std::optional<PythonException> handled_exception(const native::Memory& memory, const Build& build,
                                                 Address thread_state) {
  return Objects(memory, build).handled_by(thread_state);
}

std::optional<PythonException> unhandled_exception(const native::Memory& memory, const Build& build) {
  auto found = Objects(memory, build).last_value();
  if (found) found->unhandled = true;
  return found;
}

}  // namespace cuhang::collect::python
