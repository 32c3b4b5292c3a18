#include "cli/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <unistd.h>

#include <csignal>

#include "cli/terminal.hpp"
#include "render/page.hpp"

namespace cuhang::cli {
namespace {

bool is_impatient = false;

spdlog::level::level_enum translated(LogLevel level) {
  constexpr std::array levels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                                 spdlog::level::off};
  return levels[std::min<std::size_t>(static_cast<std::size_t>(level), levels.size() - 1)];
}

spdlog::logger& logger() {
  static spdlog::logger made = [] {
    spdlog::logger to_stderr("cuhang", std::make_shared<spdlog::sinks::stderr_sink_st>());
    to_stderr.set_error_handler([](const std::string&) {});
    to_stderr.set_pattern("%v");
    to_stderr.set_level(spdlog::level::warn);
    return to_stderr;
  }();
  return made;
}

// A pipe that nobody reads must not hold up a kill, or a program that waits for its report.
class WriteDeadline {
 public:
  WriteDeadline() {
    struct sigaction interrupt {};
    interrupt.sa_handler = [](int) {};
    if (is_impatient) sigaction(SIGALRM, &interrupt, nullptr);
    if (is_impatient) ualarm(900'000, 100'000);
  }
  ~WriteDeadline() {
    if (is_impatient) ualarm(0, 0);
  }
  WriteDeadline(const WriteDeadline&) = delete;
  WriteDeadline& operator=(const WriteDeadline&) = delete;
};

}  // namespace

void give_up_on_blocked_stderr() { is_impatient = true; }

void set_log_level(LogLevel level) { logger().set_level(translated(level)); }

void say(LogLevel level, const std::string& message) { announce(level, "cuhang: " + render::printable(message)); }

void announce(LogLevel level, const std::string& rendered) {
  const bool is_one_line = rendered.find('\n') >= rendered.size() - 1;
  const std::string text =
      styled_for(STDERR_FILENO, is_one_line && isatty(STDERR_FILENO) != 0 ? render::fitted(rendered) : rendered);
  const WriteDeadline deadline;
  logger().log(translated(level), spdlog::string_view_t(text.data(), text.size() - (text.ends_with('\n') ? 1 : 0)));
}

}  // namespace cuhang::cli
