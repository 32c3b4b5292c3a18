// One small rule for each verdict about a job.
#pragma once

#include "diagnose/job/meetings.hpp"
#include "dump/job_verdict.hpp"

namespace cuhang::diagnose::job {

struct Evidence {
  const Roll& roll;
  const std::vector<const Meeting*>& meetings;
};

struct Finding {
  dump::Verdict verdict;
  Processes culprits;
  std::vector<dump::Sighting> sightings;
  const Meeting* meeting = nullptr;  // Where the waits end.
};

using Found = std::optional<Finding>;

// mismatch.cpp
Found mismatch(const Evidence& evidence);
std::string harmless_mismatch(const Evidence& evidence);  // A note on one that is not the verdict, or nothing.

// missing.cpp
Found late_rank(const Evidence& evidence, Excuse excuse);
Found gone_just_after(const Evidence& evidence);
Found ended_inside(const Evidence& evidence);
Found rank_without_dump(const Evidence& evidence);
Found collective_stuck(const Evidence& evidence);

// cycle.cpp
Found cycle(const Evidence& evidence);
std::vector<std::string> chain_to(const Evidence& evidence, const Meeting& end);

// same_kernel.cpp
Found same_kernel(const Evidence& evidence);

// culprits.cpp: how the rules name what they find.

Finding blame(const Roll& roll, dump::Kind kind, const Processes& culprits);

// The first one's own verdict, for all that share it.
Finding own_verdict(const Roll& roll, const Processes& processes);

// `shortfall` goes on from "rank 1 has": "not reached AllReduce #3". The summary adds what they do instead.
Finding missing_ranks(const Roll& roll, const Processes& late, const std::string& shortfall);

// "AllReduce #12", "Recv #3 from rank 1", "ncclCommInitRank".
std::string meeting_name(const Roll& roll, const Meeting& meeting);

// "ranks 0, 2 wait".
std::string who_waits(const Roll& roll, const Processes& waiters);

dump::Sighting sighting_of(const std::string& role, const std::string& text, const Digest& process,
                           std::optional<std::size_t> stack);
dump::Sighting waiting_in(const Roll& roll, const Meeting& meeting);

// Those whose main threads have the same stack. The smallest group comes first.
std::vector<Processes> lookalikes(const Processes& processes);

std::string capitalized(std::string text);

}  // namespace cuhang::diagnose::job
