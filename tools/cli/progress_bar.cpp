#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/terminal.hpp"
#include "dump/quantities.hpp"

namespace cuhang::cli {
namespace {

constexpr std::size_t fewest_steps = 200;  // Fewer are over before anyone could read it.
constexpr std::size_t cells = 30;
constexpr std::chrono::milliseconds interval(100);

}  // namespace

ProgressBar::ProgressBar(std::string title, std::size_t total)
    : title_(std::move(title)), total_(total >= fewest_steps && can_redraw(STDERR_FILENO) ? total : 0) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::step() {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (++done_ > total_ || now < next_drawing_) return;
  next_drawing_ = now + interval;
  drawn_ = true;
  const std::string line = fmt::format("\r{} [{:<{}}] {} of {}", title_, std::string(cells * done_ / total_, '#'),
                                       cells, dump::count_text(done_), dump::count_text(total_));
  std::fputs(line.c_str(), stderr);
}

}  // namespace cuhang::cli
