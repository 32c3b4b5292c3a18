// What a dump knows of time, as lanes for threads and streams. That is when calls were made, when work was queued and
// when a stream was last seen to advance. It is never when the GPU began or ended an operation.
#pragma once

#include "dump/verdict.hpp"

namespace cuhang::render {

enum class Tone { done, pending, blamed };

struct Mark {
  std::string name;
  std::string state;  // returned, finished, queued, STUCK...
  Tone tone = Tone::done;
  double begin = 0;
  double end = 0;
  std::string details;
  std::optional<std::size_t> stack;
};

struct Lane {
  std::string title;
  bool is_stream = false;
  std::vector<Mark> marks;            // Calls, or operations at the moment they were queued. Oldest first.
  std::optional<Mark> span;           // What goes on until the dump: a wait, or the work whose turn it is.
  std::string behind;                 // The work that is queued after that.
  std::optional<double> advanced_at;  // All that has finished had done so by then.
};

// Whether the span needs a row of its own.
inline bool overlaps(const Lane& lane) {
  return lane.span && (lane.is_stream || (!lane.marks.empty() && lane.span->begin < lane.marks.back().end));
}

struct Anchor {
  std::size_t lane = 0;
  std::optional<std::size_t> mark;  // Else its span.
};

struct Link {
  Anchor from;
  Anchor to;
  bool is_wait = false;  // From one span to another. Otherwise from a call to the operation that it queued.
};

struct Timeline {
  double now = 0;  // No time is later, and none is negative.
  std::optional<double> stalled_at;
  std::vector<Lane> lanes;  // Threads, then streams. Of each kind, those that matter most come first.
  std::vector<Link> links;
  std::size_t omitted_lanes = 0;
};

struct Bounds {
  std::size_t lanes = SIZE_MAX;       // Of each kind.
  std::size_t operations = SIZE_MAX;  // In a longer stream repeats stand once, and the last mark stands for the rest.
};

Timeline timeline_of(const dump::Dump& dump, const dump::Verdict& verdict, Bounds bounds);

}  // namespace cuhang::render
