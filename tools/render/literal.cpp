#include "render/literal.hpp"

#include <fmt/format.h>

#include "render/page.hpp"

namespace cuhang::render {

Literal::Literal(std::string_view text) : text_("\"") {
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') text_ += '\\';
    c == '<' ? text_ += "\\u003c" : text_ += c;
  }
  text_ += '"';
}

Literal::Literal(double number) : text_(fmt::format("{}", number)) {}

Literal Literal::object(std::initializer_list<std::pair<const char*, Literal>> members) {
  Literal made;
  made.text_ = "{";
  for (const auto& [name, value] : members) {
    if (value.text_ != "null")
      made.text_ += fmt::format("{}\"{}\":{}", made.text_.size() == 1 ? "" : ",", name, value.text_);
  }
  made.text_ += '}';
  return made;
}

}  // namespace cuhang::render
