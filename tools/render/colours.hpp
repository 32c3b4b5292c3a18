// Emphasis for a terminal. It repeats what the words say, so nothing is lost without it.
#pragma once

#include <string>
#include <string_view>

namespace cuhang::render {

// Of a page's text: a report's headline, and the few words that tell of trouble or of what to do.
std::string coloured(std::string_view text);

}  // namespace cuhang::render
