#include "render/job_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dump/lookup.hpp"
#include "dump/names.hpp"
#include "render/stacks.hpp"

namespace cuhang::render {
namespace {

using dump::JobVerdict;
using dump::State;

constexpr std::size_t most_groups = 8;
constexpr std::size_t most_gaps = 5;

std::string title_of(const JobVerdict& job) {
  const std::size_t size = job.job.size ? *job.job.size : job.processes + job.absent.size();
  return fmt::format("{} ({} {})", job.program, dump::count_text(size), job.job.size ? "ranks" : "processes");
}

std::string headline(const JobVerdict& job) {
  const std::string time = dump::duration_text(job.verdict.stuck_for);
  switch (job.verdict.state) {
    case State::stuck: return fmt::format("{} has been stuck for {}", title_of(job), time);
    case State::slow: return fmt::format("{} is slow, and has waited for {}", title_of(job), time);
    case State::recovered: return fmt::format("{} was stuck for {}, and has recovered", title_of(job), time);
    case State::failed: return title_of(job) + " has failed";
    case State::ok: break;
  }
  return title_of(job) + " is not stuck";
}

void write_answer(Page& page, const JobVerdict& job, bool verbose) {
  const dump::Verdict& verdict = job.verdict;
  page.prose("  ", verdict.summary);
  page.gap();
  for (const dump::Sighting& sighting : job.sightings) {
    page.prose(fmt::format("  {:<10}", sighting.role), sighting.text);
    write_place(page, sighting.code, sighting.stack, indent);
  }
  page.gap();
  const char* lead = "  chain     ";
  for (const std::string& step : verdict.chain) page.prose(std::exchange(lead, "         -> "), step);
  page.gap();
  for (const std::string& note : verdict.notes) page.prose("  note: ", note);
  if (!verdict.advice.empty()) page.prose("  fix:  ", verdict.advice);
  const std::size_t shown = verbose ? job.gaps.size() : std::min(job.gaps.size(), most_gaps);
  for (const std::string& gap : std::span(job.gaps).first(shown)) page.prose("  missing: ", gap);
  if (shown < job.gaps.size())
    page.line(fmt::format("  missing: {} more files could not be read.", dump::count_text(job.gaps.size() - shown)));
}

// A culprit's helpers and children may hold the cause. Of the others, the threads that matter are enough.
void write_group(Page& page, const dump::Lookalikes& group, Example example, bool verbose) {
  dump::Dump& dump = example.dump;
  page.gap();
  page.prose("  == ", fmt::format("{}{}, as in pid {} on {}", group.ranks,
                                  dump.process.state == dump::ProcessState::ended ? " (ended)" : "", dump.process.pid,
                                  dump.process.host));
  page.line("     " + example.path);
  if (!verbose && !group.blamed && !dump.threads.empty()) {
    const std::int64_t main = dump.threads.front().id;
    std::erase_if(dump.threads, [&](const dump::Thread& thread) { return thread.id != main && !thread.call; });
    dump.children.clear();
  }
  if (!verbose && dump.process.state == dump::ProcessState::ended)
    std::erase_if(dump.threads, [](const dump::Thread& thread) { return !thread.stack && !thread.call; });
  write_threads(page, dump, example.verdict, verbose);
}

void write_groups(Page& page, const JobVerdict& job, const ExampleReader& read, bool verbose) {
  for (std::size_t i = 0; i < job.groups.size(); ++i) {
    if (!verbose && job.groups.size() > most_groups && i == most_groups - 1) {
      page.gap();
      page.line(fmt::format("  == {} more groups of ranks, which --verbose shows", job.groups.size() - most_groups));
      i = job.groups.size() - 1;
    }
    if (auto example = read(job.groups[i].example)) write_group(page, job.groups[i], std::move(*example), verbose);
  }
}

}  // namespace

std::string job_report(const JobVerdict& job, Detail detail, const Footer& footer, const ExampleReader& read) {
  Page page;
  if (detail == Detail::brief && job.verdict.state == State::slow) {
    page.line(fmt::format("cuhang: {} is slow. {}", title_of(job), job.verdict.summary));
    return page.text();
  }
  page.line("cuhang: " + headline(job));
  page.gap();
  write_answer(page, job, detail == Detail::verbose);
  if (detail != Detail::brief) {
    write_groups(page, job, read, detail == Detail::verbose);
    page.gap();
    page.prose("  job       ", fmt::format("{}, started by {}; restart {}, stall {}", job.job.id, job.job.launcher,
                                           job.job.restart, job.job.stall));
  }
  page.gap();
  for (const NextStep& step : footer.steps) page.line(fmt::format("  next: {}   ({})", step.command, step.purpose));
  if (!footer.dump_path.empty()) page.line("  dumps: " + footer.dump_path);
  return page.text();
}

}  // namespace cuhang::render
