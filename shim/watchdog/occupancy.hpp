// Asks the driver how many blocks of a long-running kernel fit on its GPU at one time.
// Each question gets a thread of its own, so that the prober goes on if the driver never answers.
#pragma once

#include "recorder/recorder.hpp"

namespace cuhang::watchdog {

class Occupancy {
 public:
  explicit Occupancy(recorder::Recorder& recorder) : recorder_(recorder) {}

  // The answer goes into the operation. Returns false while an earlier question is open.
  bool ask(recorder::Stream& stream, const recorder::Node& node, std::uint32_t uses);

 private:
  void answer();

  recorder::Recorder& recorder_;
  std::atomic<bool> asking_{false};
  recorder::Stream* stream_ = nullptr;
  const recorder::Node* node_ = nullptr;
  std::uint32_t uses_ = 0;
};

}  // namespace cuhang::watchdog
