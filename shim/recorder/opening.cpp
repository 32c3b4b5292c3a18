#include "recorder/opening.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "record/layout_hash.hpp"
#include "record/settings.hpp"
#include "recorder/log.hpp"

namespace cuhang::recorder {
namespace {

// Adds a string and its ending zero, as far as there is room.
void append(std::span<char>& room, const char* first, const char* second = "", const char* third = "") {
  const int length = snprintf(room.data(), room.size(), "%s%s%s", first, second, third);
  room = room.last(room.size() - std::min<std::size_t>(std::max(length, 0) + 1, room.size()));
}

void describe_process(record::Record& record, const Origin& origin) {
  std::span<char> command = record.command;
  for (char** argument = origin.arguments; argument != nullptr && *argument != nullptr; ++argument)
    append(command, *argument);
  std::span<char> environment = record.environment;
  for (const char* name : record::relevant_variables) {
    if (const char* value = std::getenv(name)) append(environment, name, "=", value);
  }
}

}  // namespace

// Twice, because the complaints obey the log level, which may come after them.
const record::Settings& read_settings(const Origin& origin) {
  static record::Settings settings;  // Too large for the stack of the program's thread.
  static constexpr std::array<const char*, 1> no_variables{};
  const char* directory = origin.directory[0] != '\0' ? origin.directory.data() : ".";
  const record::Surroundings surroundings{environ != nullptr ? environ : no_variables.data(), directory,
                                          isatty(STDERR_FILENO) == 1};
  record::read_settings(settings, surroundings, [](const char*) {});
  set_log_level(settings.log_level);
  record::read_settings(settings, surroundings, [](const char* line) { log(LogLevel::error, "%s", line); });
  return settings;
}

record::Record* open_record(RecordFile& file, const Origin& origin, std::string_view call_types) {
  const record::Settings& settings = read_settings(origin);
  record::Record* record = file.create();
  if (record == nullptr) return nullptr;
  record->settings = settings;
  describe_process(*record, origin);
  std::ranges::copy(call_types, record->call_types.begin());
  record::Header& header = record->header;
  header.layout = record::layout_hash;
  header.pid = getpid();
  header.began_at = header.pulse.beat_at = header.pulse.resumed_at = record::roughly_now();
  header.began_since_epoch = record::read_clock(CLOCK_REALTIME_COARSE);
  record::store(header.magic, record::magic);
  log(LogLevel::info, "watching process %d, with a timeout of %lld ms; dumps go to %s", header.pid,
      static_cast<long long>(settings.timeout / record::millisecond), settings.directory.data());
  return record;
}

}  // namespace cuhang::recorder
