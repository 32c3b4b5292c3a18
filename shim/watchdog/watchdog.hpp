// Notices that something is older than the timeout and starts the collector, which decides whether it is a stall.
// Its thread reads only the record, so nothing that the program or the driver does can block it.
#pragma once

#include "watchdog/collector.hpp"
#include "watchdog/invariants.hpp"
#include "watchdog/prober.hpp"

namespace cuhang::watchdog {

class Watchdog {
 public:
  Watchdog(recorder::Recorder& recorder, const recorder::RecordFile& file, const Home& home)
      : recorder_(recorder), file_(file), header_(recorder.record.header), prober_(recorder), collector_(file, home) {}

  // Starts its own thread and the prober's.
  bool start();

  // At exit, before the driver goes.
  void stop_probing();

  // At exit, last of all: gives a running collector time to finish.
  void finish();

 private:
  [[noreturn]] void run();
  void beat(record::Nanoseconds now);
  void mind_collector(record::Nanoseconds now);
  void admit_tracer();

  recorder::Recorder& recorder_;
  const recorder::RecordFile& file_;
  record::Header& header_;
  const Invariants invariants_{recorder_.record};  // Taken before the program goes on: the thread may start late.
  std::atomic<bool> parting_word_{false};          // The process is leaving a long kernel behind.
  pid_t tracer_ = 0;
  unsigned failures_ = 0;
  record::Nanoseconds retry_at_ = 0;
  Prober prober_;
  Collector collector_;
};

}  // namespace cuhang::watchdog
