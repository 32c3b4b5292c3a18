// Learns from the markers what has finished. Nothing
// depends on its coming back: a stream that it has not checked lately has unknown progress.
#pragma once

#include "recorder/recorder.hpp"
#include "watchdog/occupancy.hpp"

namespace cuhang::watchdog {

namespace gate = recorder::gate;

class Prober {
 public:
  explicit Prober(recorder::Recorder& recorder) : recorder_(recorder) {}

  // Its thread is started by the watchdog, and its helper's by this.
  bool start_helper() { return occupancy_.start(); }

  [[noreturn]] void run();

  // From another thread: returns once the record is up to date, or after a short while.
  void catch_up();

 private:
  struct Sighting {
    const recorder::Node* node;
    std::uint64_t sequence;
    std::uint64_t proves;
    std::uint32_t uses;
    recorder::Mark mark;
  };

  // What one look at a stream found.
  struct Finding {
    std::uint64_t finished = 0;
    std::uint64_t started = 0;
    bool waiting = false;   // Something answered that it has not finished.
    bool by_proxy = false;  // That was the legacy stream, which may have meant another of its followers.
    int error = 0;
  };

  // What the last look at a slot left for the next.
  struct Memory {
    std::uint64_t queued = 0;
    std::uint64_t head = 0;
    record::Ref head_kernel = 0;
    bool asked_occupancy = false;
    record::Nanoseconds head_since = 0;  // It cannot have begun before then.
  };

  void look_at_all();
  void look_at(recorder::Stream& stream, record::Nanoseconds now);
  std::span<Sighting> sight(recorder::Stream& stream, std::size_t most);
  void ask_markers(const recorder::Context& context, std::span<const Sighting> sightings, Finding& finding);
  void ask_stream(recorder::Stream& stream, std::uint64_t queued, Finding& finding);
  void infer_legacy_progress(recorder::Stream& follower, std::uint64_t started);
  bool only_unmarked_work_is_left(const recorder::Context& context);
  void time_head(recorder::Stream& stream, std::span<const Sighting> sightings, record::Nanoseconds now);
  void trim(recorder::Stream& stream, bool quiet);

  recorder::Recorder& recorder_;
  std::atomic<std::uint32_t> rounds_{0};
  Occupancy occupancy_{recorder_};
  bool allowed_ = false;
  record::Nanoseconds looked_at_ = record::now();
  std::array<Memory, record::max_streams> memories_{};
  std::array<Sighting, record::max_operations> sightings_;
  std::array<const Sighting*, record::max_operations> marked_;
};

}  // namespace cuhang::watchdog
