#include <fmt/format.h>

#include <csignal>

#include "cli/output.hpp"
#include "cli/taking.hpp"
#include "collect/native/process.hpp"
#include "diagnose/diagnose.hpp"
#include "dump/error.hpp"
#include "dump/files.hpp"

namespace cuhang::cli {
namespace {

Taken take_leftover(pid_t pid) {
  auto record = collect::RecordMapping::left_by(pid);
  if (!record) throw Error(fmt::format("there is no process {}, and no record that one has left", pid));
  return take_dead(std::move(*record), dump::Trigger::request);
}

}  // namespace

int dump_process(pid_t pid, const std::string& output, Display display) {
  std::signal(SIGPIPE, SIG_IGN);
  const bool ended = collect::native::has_ended(pid);
  const Taken taken = ended ? take_leftover(pid) : take_live(pid, dump::Trigger::request);
  const dump::Verdict verdict = diagnose::diagnose(taken.dump);
  std::filesystem::path path = output;
  try {
    if (output.empty()) {
      path = shelve(taken, verdict, "asked", own_settings());
    } else {
      dump::save(path, taken.dump, verdict);
    }
  } catch (const Error&) {
    print(taken.dump, "", 0, display);
    throw;
  }
  if (ended && taken.record) taken.record->remove();
  print(taken.dump, path, ended ? 0 : pid, display);
  return 0;
}

}  // namespace cuhang::cli
