// Keeps the record's list of failures, and has the watchdog start the collector for each new one.
#pragma once

#include "record/layout.hpp"
#include "recorder/spin_lock.hpp"

namespace cuhang::recorder {

class Failures {
 public:
  explicit Failures(record::Record& record) : record_(record) {}

  // Counts it if it repeats one that is listed.
  bool is_repeat(const record::Failure& failure);

  // It stays out if the first `room` places are taken.
  void add(const record::Failure& failure, std::size_t room = record::max_failures);

  // What the program does next, such as abort or reset the device, would take the evidence with it.
  void wait_until_reported() const;

 private:
  bool count_repeat(const Locked& locked, const record::Failure& failure);

  record::Record& record_;
  SpinLock lock_;
  record::Nanoseconds deadline_ = 0;  // Shared by all who wait, so that repeats do not each wait anew.
};

}  // namespace cuhang::recorder
