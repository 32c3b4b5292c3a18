// A watched process at a glance, as `cuhang ps` lists it.
#pragma once

#include <array>
#include <string_view>

#include "dump/verdict.hpp"

namespace cuhang::dump {

// `ended`: it was killed, and has left its record behind.
enum class Condition { busy, idle, slow, stuck, faulted, stopped, ended };

inline constexpr std::array<std::string_view, 7> condition_words = {"busy",    "idle",    "slow", "stuck",
                                                                    "faulted", "stopped", "ended"};

struct Status {
  std::int64_t pid = 0;  // As the one who asks sees it.
  std::string program;
  std::optional<Job> job;
  Condition condition = Condition::idle;
  Verdict verdict;          // From the record alone, without stacks.
  double progress_age = 0;  // Seconds since work last finished, or since the record began.
  std::uint64_t unfinished_operations = 0;
  std::uint64_t kernel_launches = 0;
  std::uint64_t allocated_bytes = 0;
};

inline std::string_view word_of(Condition condition) { return condition_words.at(static_cast<std::size_t>(condition)); }

}  // namespace cuhang::dump
