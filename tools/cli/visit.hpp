#pragma once

#include <unistd.h>

#include "collect/native/process.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {

// Asks the shim to bring the record up to date and to let this process and its children trace it, while this lasts.
// Does nothing with no record.
class Visit {
 public:
  Visit(record::Record* record, pid_t pid) : record_(record) {
    if (record == nullptr) return;
    announce(getpid());
    const auto admitted = [&] { return record::load(record->header.pulse.admitted) == getpid(); };
    if (collect::native::process_state(pid) == dump::ProcessState::running)
      record::wait_until(admitted, record::second, 200 * record::microsecond);
  }
  ~Visit() {
    if (record_ != nullptr) announce(0);
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  void announce(pid_t visitor) {
    record::store(record_->header.requests.visitor, visitor);
    record_->header.requests.doorbell.ring();
  }

  record::Record* record_;
};

}  // namespace cuhang::cli
