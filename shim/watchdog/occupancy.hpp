// Asks the driver how many blocks of a long-running kernel fit on its GPU at one time.
// It has a thread of its own, so that the prober goes on if the driver never answers. That is started beforehand, since
// starting one takes the locks of malloc and of the loader, which a stuck thread may hold.
#pragma once

#include "recorder/recorder.hpp"

namespace cuhang::watchdog {

class Occupancy {
 public:
  explicit Occupancy(recorder::Recorder& recorder) : recorder_(recorder) {}

  bool start();

  // The answer goes into the operation. Returns false while an earlier question is open.
  bool ask(recorder::Stream& stream, const recorder::Node& node, std::uint32_t uses);

 private:
  [[noreturn]] void run();
  void answer();

  recorder::Recorder& recorder_;
  std::atomic<bool> asking_{false};
  record::Doorbell question_{};
  recorder::Stream* stream_ = nullptr;
  const recorder::Node* node_ = nullptr;
  std::uint32_t uses_ = 0;
};

}  // namespace cuhang::watchdog
