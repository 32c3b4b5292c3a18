// From the dumps of one stall of a job to one verdict. A pure function, which compares no two hosts' clocks.
#pragma once

#include <span>

#include "diagnose/job/digest.hpp"
#include "dump/job_verdict.hpp"

namespace cuhang::diagnose::job {

// There must be at least one. A process may have several.
dump::JobVerdict judge(std::span<const Digest* const> digests);

}  // namespace cuhang::diagnose::job
