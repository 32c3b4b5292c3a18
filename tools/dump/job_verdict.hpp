// What the dumps of one job mean together.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::dump {

// What some ranks are doing, and where.
struct Sighting {
  std::string role;  // One word: missing, waiting, differs...
  std::string text;
  Code code;  // Holds the place, and little else.
  std::optional<std::size_t> stack;
};

struct Attendee {
  std::optional<int> rank;
  std::int64_t pid = 0;
  std::string host;
  std::size_t dump = 0;  // Which of the judged dumps is its own.
};

// Ranks whose main threads have the same stack.
struct Lookalikes {
  std::string ranks;        // "ranks 0-2, 5".
  std::size_t example = 0;  // Which of the judged dumps stands for them.
  bool blamed = false;
  std::vector<Attendee> members;  // One for each rank, and for each process without one.
};

struct JobVerdict {
  Verdict verdict;
  Job job;                    // Without a rank.
  std::string program;        // "train.py".
  std::size_t processes = 0;  // That left a dump.
  std::vector<Sighting> sightings;
  std::vector<Lookalikes> groups;  // The culprits first, then from the smallest to the largest.
  std::vector<int> absent;         // The ranks that left no dump.
  std::vector<std::string> gaps;   // What could not be read, and why.
};

}  // namespace cuhang::dump
