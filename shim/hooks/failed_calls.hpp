// Tells failures that silently lose work from those that programs handle.
#pragma once

#include "recorder/thread.hpp"

namespace cuhang::hooks {

// While the call is still in flight.
void note_failure(recorder::Thread& thread, const record::Call& call, record::Action action, int result);

}  // namespace cuhang::hooks
