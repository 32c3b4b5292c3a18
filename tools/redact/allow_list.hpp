// What of a dump may be published. A member that is not listed here is dropped.
#pragma once

#include <functional>
#include <string>

#include "redact/aliases.hpp"

namespace cuhang::redact {

// Gives what is published in place of a text.
using Rule = std::function<std::string(const std::string& text, Aliases& aliases)>;

// Both take a name such as "Thread.state". This one is for numbers, flags, enumerations and nested structs.
bool is_allowed(const std::string& member);

// For a text, or a list of texts. Null if it has none.
const Rule* rule_for(const std::string& member);

}  // namespace cuhang::redact
