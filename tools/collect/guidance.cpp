#include "collect/guidance.hpp"

#include <algorithm>

#include "collect/reading.hpp"

namespace cuhang::collect {
namespace {

void lengthen(dump::Settings& settings, double seconds) {
  if (settings.timeout > 0) settings.timeout = std::max(settings.timeout, seconds);
  for (std::optional<double>* limit : {&settings.kill_after, &settings.idle_timeout}) {
    if (*limit) *limit = std::max(**limit, seconds);
  }
}

}  // namespace

void read_guidance(const record::Record& record, const WorkReader& work, dump::Dump& dump) {
  dump::Process& process = dump.process;
  const record::Step& step = record.guidance.step;
  process.step = text_in(step.label);
  if (!process.step.empty()) process.step_began_at = work.time(step.began_at);
  const double usual_timeout = dump.settings.timeout;
  for (const record::Section& section : record.guidance.sections) {
    if (section.timeout <= 0) continue;
    const double timeout = to_seconds(section.timeout);
    const double began = work.time(section.began_at);
    const double ended = work.time(section.ended_at);
    process.active_at = std::max({process.active_at, began, ended});
    if (section.open_as != 0) process.allowed_until = std::max(process.allowed_until.value_or(0), began + timeout);
    // What a section has held up needs time to get going again. Many short ones must not hide a hang in that way.
    const bool holds = section.open_as != 0 || dump.taken_at < ended + std::min(usual_timeout, ended - began);
    // A stall that has been found is not ended by a section that another thread begins.
    if (holds && record.header.requests.followed_at == 0) lengthen(dump.settings, timeout);
  }
}

}  // namespace cuhang::collect
