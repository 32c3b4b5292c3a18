// Takes a dump of another process, as `cuhang dump` and `cuhang run` both do. Each may throw an Error.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "collect/reading.hpp"
#include "collect/record_mapping.hpp"
#include "dump/verdict.hpp"

namespace cuhang::cli {

struct Taken {
  dump::Dump dump;
  std::optional<collect::RecordMapping> record;
};

// Adds all that the record does not hold. `live_pid` is zero if the process has ended.
dump::Dump complete(collect::Reading reading, pid_t live_pid, dump::Trigger trigger);

collect::Reading read_live(const collect::RecordMapping& record);
Taken take_live(pid_t pid, dump::Trigger trigger);

// Of the record that a process has left.
collect::Reading read_leftover(const collect::RecordMapping& record);
Taken take_dead(collect::RecordMapping record, dump::Trigger trigger);

// Saves it where the process, or else this command, keeps dumps. The file is named after the occasion and the time.
std::filesystem::path shelve(const Taken& taken, const dump::Verdict& verdict, const std::string& occasion,
                             const record::Settings& own);

}  // namespace cuhang::cli
