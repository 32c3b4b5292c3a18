// Lines of text for a terminal. Whatever came from the user's program stays text: it cannot move the cursor.
#pragma once

#include <string>
#include <string_view>

namespace cuhang::render {

// Escapes control characters, bytes that are not UTF-8, and marks that reorder text.
std::string printable(std::string_view text);

// One word for a shell.
std::string quoted(std::string_view word);

// What stands under a report's labels begins here.
inline constexpr const char* indent = "            ";

class Page {
 public:
  static constexpr std::size_t width = 80;

  // Kept on one line, so that it can be copied.
  void line(std::string_view text);

  // Cut off at the edge.
  void clipped(std::string_view raw);

  // Broken at blanks. The lines after the first are indented as far as `lead` reaches.
  void prose(std::string_view lead, std::string_view raw);

  // At most one empty line in a row.
  void gap();

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace cuhang::render
