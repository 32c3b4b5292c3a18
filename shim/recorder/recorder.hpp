// Everything that the recorder keeps for one process.
//
// The rules of this folder: it runs on the program's threads, so it never throws, aborts or prints to stdout; it holds
// no lock across a call that the program made; and when it lacks room or memory it counts what it dropped and goes on.
#pragma once

#include <array>

#include "python/interpreter.hpp"
#include "recorder/allocations.hpp"
#include "recorder/communicators.hpp"
#include "recorder/events.hpp"
#include "recorder/failures.hpp"
#include "recorder/gate.hpp"
#include "recorder/graphs.hpp"
#include "recorder/kernels.hpp"
#include "recorder/store.hpp"
#include "recorder/streams.hpp"

namespace cuhang::recorder {

struct Recorder {
  Recorder(record::Record& shared, const python::Interpreter& interpreter) : record(shared), python(interpreter) {}

  record::Record& record;
  python::Interpreter python;
  alignas(64) record::Doorbell prober_bell{};  // Rung when finished operations are needed back.
  std::atomic<bool> prober_called{false};
  Gates gates;
  Store store{record};
  Kernels kernels{store};
  Allocations allocations{record};
  Failures failures{record};
  Events events;
  Pool pool{record};
  Streams streams{record, pool};
  Graphs graphs{record, store, pool};
  Communicators communicators{record};

  void call_prober() {
    if (!prober_called.load(std::memory_order_relaxed) && !prober_called.exchange(true)) prober_bell.ring();
  }
};

}  // namespace cuhang::recorder
