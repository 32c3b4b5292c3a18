// A job's verdict and its evidence as text.
#pragma once

#include <functional>

#include "dump/job_verdict.hpp"
#include "render/report.hpp"

namespace cuhang::render {

struct Example {
  dump::Dump dump;
  dump::Verdict verdict;
  std::string path;
};

// Reads the dump that stands for a group. Nothing if that fails.
using ExampleReader = std::function<std::optional<Example>(std::size_t example)>;

// A job that is only slow gets one line in brief. Examples are read only for more than that detail.
std::string job_report(const dump::JobVerdict& job, Detail detail, const Footer& footer, const ExampleReader& read = {},
                       FullNames names = FullNames::whole);

// The parts of that report.
std::string headline(const dump::JobVerdict& job);
void write_sightings(Page& page, const dump::JobVerdict& job);
void write_remarks(Page& page, const dump::JobVerdict& job, bool verbose);
void write_job(Page& page, const dump::Job& job);

inline constexpr std::size_t most_groups = 8;

// The first ones, and the largest.
std::vector<std::size_t> shown_groups(const dump::JobVerdict& job, std::size_t most);

// "ranks 0-2, as in pid 4121 on node7".
std::string group_title(const dump::Lookalikes& group, const dump::Process& example);

}  // namespace cuhang::render
