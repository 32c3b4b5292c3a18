#include <fmt/format.h>

#include "cli/attaching.hpp"
#include "cli/environment.hpp"
#include "cli/output.hpp"
#include "cli/subject.hpp"
#include "cli/taking.hpp"
#include "cli/visit.hpp"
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

std::filesystem::path keep(const Taken& taken, const std::string& output) {
  const dump::Verdict verdict = diagnose::diagnose(taken.dump);
  if (output.empty()) return shelve(taken, verdict, "asked", own_settings());
  dump::save(output, taken.dump, verdict);
  return output;
}

void look_inside(Taken& taken, pid_t pid) {
  record::Record* record = taken.record ? &taken.record->live() : nullptr;
  const Visit visit(record, pid);
  add_warps_by_attach(taken.dump, pid, record, getpid());
}

}  // namespace

int dump_process(pid_t pid, const std::string& output, bool gpu, const Display& display) {
  pid = process_meant_by(pid);
  const bool ended = collect::native::has_ended(pid);
  Taken taken = ended ? take_leftover(pid) : take_live(pid, dump::Trigger::request);
  std::filesystem::path path;
  try {
    path = keep(taken, output);
    if (gpu) {
      look_inside(taken, pid);
      path = keep(taken, output);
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
