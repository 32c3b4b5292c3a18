// JSON that is written once and shown to a person. Its strings are printable, and safe inside an HTML script element.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuhang::render {

class Literal {
 public:
  Literal() = default;
  Literal(std::string_view text);
  Literal(const std::string& text) : Literal(std::string_view(text)) {}
  Literal(const char* text) : Literal(std::string_view(text)) {}
  Literal(double number);
  Literal(std::integral auto number) : text_(std::to_string(number)) {}

  template <class T>
  Literal(const std::optional<T>& value) : Literal(value ? Literal(*value) : Literal()) {}

  template <class T>
  Literal(const std::vector<T>& items) : text_("[") {
    for (const T& item : items) (text_ += text_.size() == 1 ? "" : ",") += Literal(item).text_;
    text_ += ']';
  }

  // Without the members that are null.
  static Literal object(std::initializer_list<std::pair<const char*, Literal>> members);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

using Literals = std::vector<Literal>;

}  // namespace cuhang::render
