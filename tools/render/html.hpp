// A verdict and its evidence as one web page that needs nothing else. The words are the text report's.
#pragma once

#include "render/html_source.hpp"
#include "render/job_report.hpp"

namespace cuhang::render {

struct HtmlOptions {
  std::string report;  // As text, for where scripts may not run.
  SourceReader read_source;
  bool verbose = false;
};

std::string html(const dump::Dump& dump, const dump::Verdict& verdict, const HtmlOptions& options);

std::string job_html(const dump::JobVerdict& job, const ExampleReader& read, const HtmlOptions& options);

}  // namespace cuhang::render
