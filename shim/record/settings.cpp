#include "record/settings.hpp"

#include <strings.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>

namespace cuhang::record {
namespace {

using Text = std::string_view;

constexpr Text prefix = "CUHANG_";

// Env files and unit files keep the blanks, carriage returns and quotes that a shell would remove.
Text tidy(Text text) {
  constexpr Text blanks = " \t\r\n";
  while (!text.empty() && blanks.find(text.front()) != Text::npos) text.remove_prefix(1);
  while (!text.empty() && blanks.find(text.back()) != Text::npos) text.remove_suffix(1);
  const bool quoted = text.size() >= 2 && (text.front() == '"' || text.front() == '\'') &&
                      text.find(text.front(), 1) == text.size() - 1;
  return quoted ? tidy({text.data() + 1, text.size() - 2}) : text;
}

bool is_one_of(Text word, std::initializer_list<Text> spellings) {
  return std::ranges::any_of(spellings, [&](Text spelling) {
    return word.size() == spelling.size() && strncasecmp(word.data(), spelling.data(), word.size()) == 0;
  });
}

Nanoseconds unit_of(Text word) {
  if (is_one_of(word, {"ms", "msec", "millisecond", "milliseconds"})) return millisecond;
  if (is_one_of(word, {"", "s", "sec", "secs", "second", "seconds"})) return second;
  if (is_one_of(word, {"m", "min", "mins", "minute", "minutes"})) return 60 * second;
  if (is_one_of(word, {"h", "hr", "hrs", "hour", "hours"})) return 3600 * second;
  return 0;
}

// strtod would follow the program's locale.
std::optional<double> take_number(Text& text) {
  std::optional<double> number;
  double divisor = 1;
  for (bool fraction = false; !text.empty(); text.remove_prefix(1)) {
    const char c = text.front();
    if (c == '.' && !fraction) {
      fraction = true;
    } else if (c >= '0' && c <= '9') {
      number = number.value_or(0) * 10 + (c - '0');
      divisor *= fraction ? 10 : 1;
    } else {
      break;
    }
  }
  return number ? std::optional(*number / divisor) : number;
}

template <std::size_t size>
bool join(std::array<char, size>& out, Text first, Text separator = "", Text second = "") {
  if (first.size() + separator.size() + second.size() >= size) return false;
  char* end = out.data();
  for (const Text part : {first, separator, second}) end = std::ranges::copy(part, end).out;
  *end = '\0';
  return true;
}

template <Nanoseconds Settings::*field>
bool set_duration(Settings& settings, Text value, const Surroundings& /*unused*/) {
  const auto duration = parse_duration(value);
  settings.*field = duration.value_or(settings.*field);
  return duration.has_value();
}

bool set_directory(Settings& settings, Text value, const Surroundings& surroundings) {
  if (value.starts_with('/')) return join(settings.directory, value);
  const bool at_home = value == "~" || value.starts_with("~/");
  for (const auto* variable = surroundings.environment; at_home && *variable != nullptr; ++variable) {
    if (Text(*variable).starts_with("HOME=")) {
      return join(settings.directory, *variable + 5, "", {value.data() + 1, value.size() - 1});
    }
  }
  while (value.starts_with("./")) value.remove_prefix(2);
  return join(settings.directory, surroundings.working_directory, "/", value);
}

template <auto field>
bool set_text(Settings& settings, Text value, const Surroundings& /*unused*/) {
  return join(settings.*field, value);
}

bool set_log_level(Settings& settings, Text value, const Surroundings& /*unused*/) {
  const auto level = parse_log_level(value);
  settings.log_level = level.value_or(settings.log_level);
  return level.has_value();
}

bool set_gpu_dump(Settings& settings, Text value, const Surroundings& /*unused*/) {
  const auto way = parse_gpu_dump(value);
  settings.gpu_dump = way.value_or(settings.gpu_dump);
  return way.has_value();
}

struct Variable {
  Text name;
  const char* expected;
  bool (*set)(Settings&, Text, const Surroundings&);
};

constexpr const char* a_time = "a time such as 30, 1.5s, 500ms or 5m";
constexpr std::array<Variable, 9> variables = {{
    {"CUHANG_TIMEOUT", a_time, set_duration<&Settings::timeout>},
    {"CUHANG_KILL_AFTER", a_time, set_duration<&Settings::kill_after>},
    {"CUHANG_IDLE_TIMEOUT", a_time, set_duration<&Settings::idle_timeout>},
    {"CUHANG_DIR", "a path shorter than 4096 bytes", set_directory},
    {"CUHANG_IGNORE_KERNELS", "a list shorter than 4096 bytes", set_text<&Settings::ignore_kernels>},
    {"CUHANG_ON_DUMP", "a command shorter than 2048 bytes", set_text<&Settings::on_dump>},
    {"CUHANG_TERMINATION_LOG", "a path shorter than 512 bytes", set_text<&Settings::termination_log>},
    {"CUHANG_GPU_DUMP", "off, attach or core", set_gpu_dump},
    {"CUHANG_LOG", "debug, info, warn, error or off", set_log_level},
}};

std::size_t edit_distance(Text typed, Text known) {
  std::array<std::size_t, 32> row{};
  std::iota(row.begin(), row.end(), 0);
  for (const char c : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= known.size(); ++i) {
      const std::size_t replaced = diagonal + (strncasecmp(&c, &known[i - 1], 1) == 0 ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row[known.size()];
}

// A name that was cut short or spelt out is far from the right one, but begins like it.
const Variable& nearest_variable(Text name) {
  constexpr std::size_t start = prefix.size() + 3;
  return *std::ranges::min_element(variables, {}, [&](const Variable& known) {
    const bool begins_alike = name.size() >= start && strncasecmp(name.data(), known.name.data(), start) == 0;
    return std::pair(!begins_alike, edit_distance(name, known.name));
  });
}

std::array<char, 64> printable(Text text) {
  std::array<char, 64> shown{};
  std::transform(text.begin(), text.begin() + std::min(text.size(), shown.size() - 1), shown.begin(),
                 [](char c) { return c >= ' ' && c <= '~' ? c : '?'; });
  return shown;
}

void read_variable(Settings& settings, Text assignment, const Surroundings& surroundings,
                   void (*complain)(const char*)) {
  const Text name(assignment.data(), std::min(assignment.find('='), assignment.size()));
  assignment.remove_prefix(std::min(name.size() + 1, assignment.size()));
  const Text value = tidy(assignment);
  const Variable& variable = nearest_variable(name);
  std::array<char, 256> line{};
  if (variable.name != name) {
    snprintf(line.data(), line.size(), "%s is not a setting and is ignored; the nearest one is %s",
             printable(name).data(), variable.name.data());
  } else if (!value.empty() && !variable.set(settings, value, surroundings)) {
    snprintf(line.data(), line.size(), "%s=\"%s\" is ignored: expected %s", variable.name.data(),
             printable(value).data(), variable.expected);
  }
  if (line[0] != '\0') complain(line.data());
}

}  // namespace

std::optional<Nanoseconds> parse_duration(std::string_view text) {
  constexpr double longest = 1e18;  // About thirty years, so that sums of times cannot overflow.
  text = tidy(text);
  if (is_one_of(text, {"never", "off", "none"})) return 0;
  const auto number = take_number(text);
  const Nanoseconds unit = unit_of(tidy(text));
  if (!number || unit == 0) return std::nullopt;
  if (*number == 0) return 0;
  return static_cast<Nanoseconds>(std::max(1.0, std::min(longest, *number * static_cast<double>(unit) + 0.5)));
}

std::optional<LogLevel> parse_log_level(std::string_view text) {
  text = tidy(text);
  if (is_one_of(text, {"debug", "trace"})) return LogLevel::debug;
  if (is_one_of(text, {"info"})) return LogLevel::info;
  if (is_one_of(text, {"warn", "warning"})) return LogLevel::warn;
  if (is_one_of(text, {"error", "err"})) return LogLevel::error;
  if (is_one_of(text, {"off", "none", "quiet"})) return LogLevel::off;
  return std::nullopt;
}

std::optional<GpuDump> parse_gpu_dump(std::string_view text) {
  text = tidy(text);
  if (is_one_of(text, {"attach"})) return GpuDump::attach;
  if (is_one_of(text, {"core"})) return GpuDump::core;
  if (is_one_of(text, {"off", "none", "0"})) return GpuDump::off;
  return std::nullopt;
}

void read_settings(Settings& settings, const Surroundings& surroundings, void (*complain)(const char*)) {
  settings = {.timeout = (surroundings.on_terminal ? 5 : 60) * second, .log_level = LogLevel::warn};
  set_directory(settings, "cuhang-dumps", surroundings);
  for (const auto* variable = surroundings.environment; *variable != nullptr; ++variable) {
    if (Text(*variable).starts_with("KUBERNETES_SERVICE_HOST=") && settings.termination_log[0] == '\0')
      join(settings.termination_log, "/dev/termination-log");
    if (strncasecmp(*variable, prefix.data(), prefix.size()) != 0) continue;
    const bool from_run = std::strncmp(*variable, "CUHANG_RUN=", sizeof "CUHANG_RUN") == 0;
    settings.under_run = settings.under_run || from_run;
    if (!from_run) read_variable(settings, *variable, surroundings, complain);
  }
  if (settings.kill_after == 0) return;
  if (settings.timeout == 0) {
    complain(settings.idle_timeout == 0
                 ? "CUHANG_KILL_AFTER has no effect, because CUHANG_TIMEOUT=0 never reports a stall"
                 : "CUHANG_KILL_AFTER ends only an idle process, because CUHANG_TIMEOUT=0 never reports stuck work");
  }
  settings.timeout = std::min(settings.timeout, settings.kill_after);
}

}  // namespace cuhang::record
