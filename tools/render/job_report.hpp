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
std::string job_report(const dump::JobVerdict& job, Detail detail, const Footer& footer,
                       const ExampleReader& read = {});

}  // namespace cuhang::render
