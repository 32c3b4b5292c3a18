#include "recorder/opening.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "record/layout_hash.hpp"
#include "record/settings.hpp"
#include "recorder/log.hpp"

namespace cuhang::recorder {
namespace {

void note_command(record::Record& record) {
  const int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  if (read(file, record.command.data(), record.command.size()) < 0) record.command = {};
  close(file);
}

void note_variables(std::span<const char* const> names, std::span<char> room) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    const int length = value == nullptr ? -1 : snprintf(room.data(), room.size(), "%s=%s", name, value);
    room = room.last(room.size() - std::min<std::size_t>(length + 1, room.size()));
  }
  std::ranges::fill(room, '\0');
}

}  // namespace

void note_launcher(record::Record& record) {
  note_variables(record::launcher_variables, record.launcher.variables);
  record::store(record.launcher.has_variables, record.launcher.variables[0] != '\0' ? 1 : 0);
}

// Twice, because the complaints obey the log level, which may come after them.
const record::Settings& read_settings(const Origin& origin) {
  static record::Settings settings;  // Too large for the stack of the program's thread.
  static constexpr std::array<const char*, 1> no_variables{};
  const char* directory = origin.directory[0] != '\0' ? origin.directory.data() : ".";
  const record::Surroundings surroundings{environ != nullptr ? environ : no_variables.data(), directory,
                                          !origin.is_compiler && isatty(STDERR_FILENO) == 1};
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
  note_command(*record);
  note_variables(record::relevant_variables, record->environment);
  record->launcher.parent = static_cast<pid_t>(syscall(SYS_getppid));  // Past any other preload.
  if (struct stat space{}; stat("/proc/self/ns/pid", &space) == 0) record->launcher.pid_namespace = space.st_ino;
  note_launcher(*record);
  std::ranges::copy(call_types, record->call_types.begin());
  record::Header& header = record->header;
  header.layout = record::layout_hash;
  header.pid = getpid();
  header.is_compiler = origin.is_compiler;
  if (origin.is_compiler) record->settings.idle_timeout = 0;
  header.began_at = header.pulse.beat_at = header.pulse.resumed_at = record::roughly_now();
  header.began_since_epoch = record::read_clock(CLOCK_REALTIME_COARSE);
  record::store(header.magic, record::magic);
  log(LogLevel::info, "watching process %d, with a timeout of %lld ms; dumps go to %s", header.pid,
      static_cast<long long>(settings.timeout / record::millisecond), settings.directory.data());
  return record;
}

}  // namespace cuhang::recorder
