// Lines of text for a terminal. Whatever came from the user's program stays text: it cannot move the cursor.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuhang::render {

// Escapes control characters, bytes that are not UTF-8, and marks that reorder text.
std::string printable(std::string_view text);

// One word for a shell.
std::string quoted(std::string_view word);

// What stands under a report's labels begins here.
inline constexpr const char* indent = "            ";

// What a page was given between two gaps.
struct Block {
  std::vector<std::string> rows;     // Escaped, but neither broken nor cut.
  std::optional<std::size_t> stack;  // The one that they abridge.
};

// What becomes of a line with a name in full: it stays whole for grep, or is broken for a terminal.
enum class FullNames { whole, broken };

// No line is wider than `width`, except for a path, a command, or a full name that is to stay whole.
class Page {
 public:
  static constexpr std::size_t width = 80;

  explicit Page(FullNames names = FullNames::whole) : names_(names) {}

  // If it is too wide, it goes on under what follows its label.
  void line(std::string_view raw);

  // Kept on one line, so that it can be copied.
  void verbatim(std::string_view raw);

  void in_full(std::string_view raw) { names_ == FullNames::whole ? verbatim(raw) : line(raw); }

  // Cut off at the edge.
  void clipped(std::string_view raw);

  // Broken at blanks. The lines after the first are indented as far as `lead` reaches.
  void prose(std::string_view lead, std::string_view raw);

  // At most one empty line in a row.
  void gap();

  void cite(std::size_t stack) { blocks_.back().stack = stack; }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }  // The last may be empty.

 private:
  const std::string& keep(std::string_view raw);
  void wrap(std::string_view row, std::size_t lead, std::size_t hanging);
  void put(std::string_view text);

  FullNames names_;
  std::string text_;
  std::vector<Block> blocks_{1};
};

// Text that is already in lines, with those that are too wide broken.
std::string fitted(std::string_view text);

}  // namespace cuhang::render
