// The JSON form of a dump.
#pragma once

#include <string>
#include <string_view>

#include "dump/job_verdict.hpp"
#include "dump/status.hpp"

namespace cuhang::dump {

inline constexpr std::size_t largest_dump = std::size_t{64} << 20;
inline constexpr int deepest_nesting = 32;

std::string to_json(const Dump& dump, const Verdict& verdict);

// What `cuhang show --json` prints for a job. `paths` are those of the judged dumps.
std::string to_json(const JobVerdict& job, const std::vector<std::string>& paths);

// What `cuhang ps --json` prints.
std::string to_json(const std::vector<Status>& processes);

// Leaves out the stored verdict, which is always worked out afresh. Every index in the result is in range.
// Throws an Error that says what is wrong with the text.
Dump from_json(std::string_view text);

// Whose dump it is.
struct Head {
  Process process;
  std::optional<Job> job;
};

// Reads no further than it must.
Head head_from_json(std::string_view text);

}  // namespace cuhang::dump
