#include "cli/stall_inside.hpp"

#include <algorithm>

#include "cli/attaching.hpp"
#include "cli/gpu_core.hpp"
#include "cli/log.hpp"
#include "cli/output.hpp"
#include "collect/gpu/sighting.hpp"
#include "collect/surroundings.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/warps.hpp"
#include "dump/origins.hpp"
#include "render/warps.hpp"

namespace cuhang::cli {
namespace {

std::vector<dump::Position> launches_of(const dump::Dump& dump, const dump::Inside& inside) {
  std::vector<dump::Position> positions;
  for (const dump::RunningKernel& kernel : inside.kernels) {
    for (const dump::Origin& origin : dump::origins_of(dump, kernel)) positions.push_back(origin.position);
  }
  return positions;
}

}  // namespace

bool StallInside::expects_core(const dump::Dump& dump, double stuck_for) const {
  // The ranks of a job reach CUHANG_KILL_AFTER one after another.
  constexpr double soon = 30;
  return !has_looked_ && record::load(record_.core.stage) == record::CoreStage::armed &&
         stuck_for + soon >= dump.settings.kill_after.value_or(0) &&
         diagnose::concerns_running_kernel(dump, diagnose::diagnose(dump));
}

bool StallInside::look(dump::Dump& dump, const std::filesystem::path& path, bool is_fatal) {
  const record::GpuDump way = record_.settings.gpu_dump;
  const bool is_due = way == record::GpuDump::attach || is_fatal || !dump.settings.kill_after;
  if (way == record::GpuDump::off || has_looked_ || !is_due) return false;
  if (!diagnose::concerns_running_kernel(dump, diagnose::diagnose(dump))) return false;
  has_looked_ = true;
  if (way == record::GpuDump::attach) add_warps_by_attach(dump, pid_, &record_, pid_);
  if (way == record::GpuDump::core) has_core_ = add_warps_by_core(dump, path, record_, pid_);
  return true;
}

bool StallInside::tell(const dump::Dump& dump, const std::filesystem::path& path, bool is_fatal) const {
  const dump::Verdict verdict = diagnose::diagnose(dump);
  const auto footer = footer_for(dump, verdict, path, is_fatal || has_core_ ? 0 : pid_,
                                 collect::variable_of(pid_, "PATH"), render::Detail::full);
  announce(LogLevel::error, render::warps_report(dump, verdict, footer));
  if (has_core_ && !is_fatal) {
    say(LogLevel::error,
        "ending " + render::process_title(dump.process) + " with status 124: after a core its GPU work cannot go on");
  }
  return has_core_;
}

void StallInside::carry(const dump::Dump& earlier, dump::Dump& fresh) const {
  std::ranges::copy_if(earlier.gaps, std::back_inserter(fresh.gaps), is_about_warps);
  if (earlier.inside && launches_of(earlier, *earlier.inside) == launches_of(fresh, *earlier.inside))
    collect::gpu::add_sighting(fresh, earlier, pid_);
}

}  // namespace cuhang::cli
