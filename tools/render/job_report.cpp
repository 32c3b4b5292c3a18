#include "render/job_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "dump/lookup.hpp"
#include "dump/quantities.hpp"
#include "render/stacks.hpp"

namespace cuhang::render {
namespace {

using dump::JobVerdict;
using dump::State;

constexpr std::size_t most_gaps = 5;

std::string title_of(const JobVerdict& job) {
  const std::size_t size = job.job.size ? *job.job.size : job.processes + job.absent.size();
  return fmt::format("{} ({} {})", job.program, dump::count_text(size), job.job.size ? "ranks" : "processes");
}

// A culprit's helpers and children may hold the cause. Of the others, the threads that matter are enough.
void keep_telling_threads(dump::Dump& dump, const dump::Lookalikes& group) {
  if (!group.blamed && !dump.threads.empty()) {
    const std::int64_t main = dump.threads.front().id;
    std::erase_if(dump.threads, [&](const dump::Thread& thread) { return thread.id != main && !thread.call; });
    dump.children.clear();
  }
  if (dump.process.state == dump::ProcessState::ended)
    std::erase_if(dump.threads, [](const dump::Thread& thread) { return !thread.stack && !thread.call; });
}

void write_groups(Page& page, const JobVerdict& job, const ExampleReader& read, bool verbose) {
  std::size_t next = 0;
  for (const std::size_t number : shown_groups(job, verbose ? SIZE_MAX : most_groups)) {
    page.gap();
    if (const std::size_t skipped = number - std::exchange(next, number + 1))
      page.line(fmt::format("  == {} more groups of ranks, which --verbose shows", skipped));
    const dump::Lookalikes& group = job.groups[number];
    std::optional<Example> example = read(group.example);
    if (!example) continue;
    page.gap();
    page.prose("  == ", group_title(group, example->dump.process));
    page.verbatim("     " + example->path);
    if (!verbose) keep_telling_threads(example->dump, group);
    write_threads(page, example->dump, example->verdict, verbose);
    write_stack_method(page, example->dump);
  }
}

}  // namespace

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

void write_sightings(Page& page, const JobVerdict& job) {
  for (const dump::Sighting& sighting : job.sightings) {
    page.prose(fmt::format("  {:<10}", sighting.role), sighting.text);
    write_place(page, sighting.code, sighting.stack, indent);
  }
}

void write_remarks(Page& page, const JobVerdict& job, bool verbose) {
  const std::size_t shown = verbose ? job.gaps.size() : std::min(job.gaps.size(), most_gaps);
  write_remarks(page, job.verdict, std::span(job.gaps).first(shown));
  if (shown < job.gaps.size())
    page.prose("  missing: ", dump::count_text(job.gaps.size() - shown) + " more files could not be read.");
}

void write_job(Page& page, const dump::Job& job) {
  page.prose("  job       ",
             fmt::format("{}, started by {}; restart {}, stall {}", job.id, job.launcher, job.restart, job.stall));
}

std::vector<std::size_t> shown_groups(const JobVerdict& job, std::size_t most) {
  std::vector<std::size_t> numbers(std::min(job.groups.size(), most));
  std::iota(numbers.begin(), numbers.end(), 0);
  if (!numbers.empty()) numbers.back() = job.groups.size() - 1;
  return numbers;
}

std::string group_title(const dump::Lookalikes& group, const dump::Process& example) {
  return fmt::format("{}{}, as in pid {} on {}", group.ranks,
                     example.state == dump::ProcessState::ended ? " (ended)" : "", example.pid, example.host);
}

std::string job_report(const JobVerdict& job, Detail detail, const Footer& footer, const ExampleReader& read,
                       FullNames names) {
  Page page(names);
  if (detail == Detail::brief && job.verdict.state == State::slow) {
    page.verbatim(fmt::format("cuhang: {} is slow. {}", title_of(job), job.verdict.summary));
    return page.text();
  }
  page.line("cuhang: " + headline(job));
  page.gap();
  page.prose("  ", job.verdict.summary);
  page.gap();
  write_sightings(page, job);
  write_chain(page, job.verdict);
  page.gap();
  write_remarks(page, job, detail == Detail::verbose);
  if (detail != Detail::brief) {
    write_groups(page, job, read, detail == Detail::verbose);
    page.gap();
    write_job(page, job.job);
  }
  page.gap();
  write_steps(page, footer.steps);
  if (!footer.dump_path.empty()) page.verbatim("  dumps: " + footer.dump_path);
  return page.text();
}

}  // namespace cuhang::render
