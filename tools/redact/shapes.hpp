// Tells public text by its shape.
#pragma once

#include <regex.h>

#include <memory>
#include <string>

namespace cuhang::redact {

// An extended regular expression that must match the whole of a text.
class Shape {
 public:
  explicit Shape(const std::string& pattern);

  [[nodiscard]] bool fits(const std::string& text) const;

  // What the pattern's first group matches; empty if the text does not fit.
  [[nodiscard]] std::string group_in(const std::string& text) const;

 private:
  std::shared_ptr<regex_t> compiled_;
};

// Whether it has a library's prefix and otherwise only words that occur in the calls that cuhang knows. That covers
// cudaGetDeviceCount, which is not intercepted, and not a user's cudaPriceOption.
bool is_api_name(const std::string& name);

}  // namespace cuhang::redact
