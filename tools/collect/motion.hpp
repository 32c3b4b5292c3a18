// Whether a thread is getting anywhere.
#pragma once

#include <vector>

#include "collect/watch.hpp"
#include "dump/dump.hpp"

namespace cuhang::collect {

// `stacks` has one for each of the track's looks.
dump::Motion judge_motion(const dump::Thread& thread, const Track& track, const std::vector<dump::Stack>& stacks,
                          const dump::Code& code);

}  // namespace cuhang::collect
