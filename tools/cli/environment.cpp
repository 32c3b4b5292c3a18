#include "cli/environment.hpp"

#include <unistd.h>

#include <cstdlib>

#include "cli/log.hpp"
#include "record/settings.hpp"

namespace cuhang::cli {
namespace {

record::Settings settings_from_environment(void (*complain)(const char*)) {
  record::Settings settings{};
  record::read_settings(settings, {environ, ".", false}, complain);
  return settings;
}

}  // namespace

record::Settings own_settings() {
  return settings_from_environment([](const char* line) { say(LogLevel::error, line); });
}

record::Settings quiet_settings() {
  return settings_from_environment([](const char* /*line*/) {});
}

std::string own_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace cuhang::cli
