// What may be done to output that a person is watching.
#pragma once

#include <sys/types.h>

#include <string>

#include "render/page.hpp"

namespace cuhang::cli {

// A collector has no environment of its own, and goes by its program's TERM and NO_COLOR.
void adopt_terminal_of(pid_t pid);

// Whether it is a terminal that understands escape sequences.
bool can_redraw(int descriptor);

// A page's text, with colour if the descriptor is such a terminal and NO_COLOR allows it.
std::string styled_for(int descriptor, const std::string& text);

render::FullNames names_for_stdout();

// From now on a write to a closed pipe only fails. Programs that are started later do not inherit this.
void survive_closed_pipes();

}  // namespace cuhang::cli
