#pragma once

#include <unistd.h>

#include "collect/native/permissions.hpp"
#include "collect/native/process.hpp"
#include "record/layout.hpp"

namespace cuhang::cli {

// Asks the shim to bring the record up to date and to let this process and its children trace it, while this lasts.
// Does nothing with no record.
class Visit {
 public:
  Visit(record::Record* record, pid_t pid) : record_(record) {
    if (record == nullptr) return;
    const bool shares_pids = record->launcher.pid_namespace == collect::native::own_pid_namespace();
    const pid_t visitor = getpid() + (shares_pids ? 0 : record::foreign_visitor);
    announce(visitor);
    const auto admitted = [&] { return record::load(record->header.pulse.admitted) == visitor; };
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
