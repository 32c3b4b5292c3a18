// The timeline in the Trace Event format, which Perfetto opens.
#pragma once

#include "render/job_report.hpp"

namespace cuhang::render {

std::string trace(const dump::Dump& dump, const dump::Verdict& verdict);

// On the hosts' wall clocks. A large job is represented by some ranks of each group.
std::string job_trace(const dump::JobVerdict& job, const ExampleReader& read);

}  // namespace cuhang::render
