#include "cli/terminal.hpp"

#include <unistd.h>

#include <csignal>

#include "cli/environment.hpp"
#include "collect/surroundings.hpp"
#include "render/colours.hpp"

namespace cuhang::cli {
namespace {

struct Wishes {
  std::string term;
  std::string no_colour;
};

Wishes& wishes() {
  static Wishes own{own_variable("TERM"), own_variable("NO_COLOR")};
  return own;
}

}  // namespace

void adopt_terminal_of(pid_t pid) {
  wishes() = {collect::variable_of(pid, "TERM"), collect::variable_of(pid, "NO_COLOR")};
}

bool can_redraw(int descriptor) { return !wishes().term.empty() && wishes().term != "dumb" && isatty(descriptor) != 0; }

std::string styled_for(int descriptor, const std::string& text) {
  return wishes().no_colour.empty() && can_redraw(descriptor) ? render::coloured(text) : text;
}

render::FullNames names_for_stdout() {
  return isatty(STDOUT_FILENO) != 0 ? render::FullNames::broken : render::FullNames::whole;
}

void survive_closed_pipes() {
  if (std::signal(SIGPIPE, [](int) {}) == SIG_IGN) std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace cuhang::cli
