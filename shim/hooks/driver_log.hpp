// Copies the driver's error log into the record as it is written, since a stuck driver could not be asked for it.
#pragma once

#include "record/layout.hpp"

namespace cuhang::hooks {

// Once CUDA has started. `register_callback` is cuLogsRegisterCallback, or null in a driver before CUDA 12.9.
void listen_to_driver(record::DriverLog& log, void* register_callback);

// While one exists, what its thread makes the driver log is left out: cuhang asks some questions that are meant to
// fail.
class Unlogged {
 public:
  Unlogged();
  ~Unlogged();
  Unlogged(const Unlogged&) = delete;
  Unlogged& operator=(const Unlogged&) = delete;
};

}  // namespace cuhang::hooks
