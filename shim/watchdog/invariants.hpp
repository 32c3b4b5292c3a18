// What never changes in a record. A wild write of the program's must not choose the command that cuhang runs, the
// folder that it writes to, or when it kills.
#pragma once

#include <cstring>

#include "record/layout.hpp"
#include "record/layout_hash.hpp"

namespace cuhang::watchdog {

class Invariants {
 public:
  explicit Invariants(const record::Record& record)
      : pid_(record.header.pid),
        is_compiler_(record.header.is_compiler),
        began_at_(record.header.began_at),
        began_since_epoch_(record.header.began_since_epoch) {
    std::memcpy(&settings_, &record.settings, sizeof settings_);
  }

  void restore(record::Record& record) const {
    mend(record.header.magic, record::magic);
    mend(record.header.layout, record::layout_hash);
    mend(record.header.pid, pid_);
    mend(record.header.is_compiler, is_compiler_);
    mend(record.header.began_at, began_at_);
    mend(record.header.began_since_epoch, began_since_epoch_);
    mend(record.settings, settings_);
  }

  [[nodiscard]] bool may_be_ended() const {
    return settings_.kill_after != 0 || settings_.gpu_dump == record::GpuDump::core;
  }

 private:
  // It writes only where there is damage, because other threads read these without a lock.
  template <class Field>
  static void mend(Field& field, const Field& original) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is copied too.
    if (std::memcmp(&field, &original, sizeof field) != 0) std::memcpy(&field, &original, sizeof field);
  }

  std::int32_t pid_;
  std::uint8_t is_compiler_;
  record::Nanoseconds began_at_;
  record::Nanoseconds began_since_epoch_;
  record::Settings settings_;
};

}  // namespace cuhang::watchdog
