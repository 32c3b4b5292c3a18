// All that the command does with a dump. Nothing here may throw, and what is written must read back.
#pragma once

#include "diagnose/diagnose.hpp"
#include "diagnose/job/judge.hpp"
#include "diagnose/status.hpp"
#include "dump/json.hpp"
#include "redact/redact.hpp"
#include "render/html.hpp"
#include "render/job_report.hpp"
#include "render/listing.hpp"
#include "render/trace.hpp"

namespace cuhang::fuzz {

inline const render::SourceReader no_source = [](const auto&... /*place*/) {
  return render::SourceReader::result_type();
};

inline void use_alone(const dump::Dump& dump) {
  using render::Detail;
  const dump::Verdict verdict = diagnose::diagnose(dump);
  for (const Detail detail : {Detail::brief, Detail::full, Detail::verbose}) render::report(dump, verdict, detail, {});
  render::html(dump, verdict, {.read_source = no_source});
  render::trace(dump, verdict);
  render::calm_line(dump, verdict, "dump.json");
  const std::vector statuses{diagnose::status_of(dump, false)};
  render::process_table(statuses);
  render::metrics(statuses);
}

inline void use_as_job(const std::vector<dump::Dump>& dumps) {
  std::vector<diagnose::job::Digest> digests(dumps.size());
  std::vector<const diagnose::job::Digest*> pointers(dumps.size());
  for (std::size_t i = 0; i < dumps.size(); ++i) pointers[i] = &(digests[i] = diagnose::job::digest_of(dumps[i]));
  const render::ExampleReader read = [&](std::size_t index) {
    return std::optional(render::Example{dumps.at(index), diagnose::diagnose(dumps.at(index)), "dump.json"});
  };
  const dump::JobVerdict job = diagnose::job::judge(pointers);
  render::job_report(job, render::Detail::full, {}, read);
  render::job_html(job, read, {.read_source = no_source});
  render::job_trace(job, read);
}

inline void use_redacted(const dump::Dump& dump) {
  redact::Aliases aliases;
  const dump::Dump copy = redact::redacted(dump, aliases);
  dump::from_json(dump::to_json(copy, diagnose::diagnose(copy)));
}

}  // namespace cuhang::fuzz
