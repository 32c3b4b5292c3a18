#include "hooks/failed_calls.hpp"

#include <cstring>

#include "record/errors.hpp"

namespace cuhang::hooks {
namespace {

using record::Action;

// Out of memory, a driver that has not started or is shutting down, and what the end of a capture reports anyway.
bool is_handled(int result) { return (result >= 2 && result <= 4) || (result >= 900 && result <= 910); }

// How many of the record's places a failure of this kind may fill. A fault always finds room.
std::size_t room_for(const record::Call& call, Action action, int result) {
  if (record::is_fault(result)) return record::max_failures;
  if (action == Action::load && record::is_unfit_code(result)) return record::max_failures / 2;
  // A runtime that could not start has had its line already.
  const bool reached_no_gpu =
      call.invocation.outer == 0 && (result == 34 || result == 35 || result == 100 || result >= 800);
  const bool launches = action == Action::kernel || action == Action::graph;
  return launches && !is_handled(result) && !reached_no_gpu ? record::max_failures - 2 : 0;
}

record::KernelLimits limits_of(recorder::Thread& thread, const record::Invocation& launch, unsigned device) {
  record::LaunchCells cells;
  std::memcpy(&cells, launch.cells.data(), sizeof cells);
  auto* handle = reinterpret_cast<void*>(cells.handle);
  // Like a marker, the questions must not wait behind another thread's call.
  const bool may_ask = launch.kernel != 0 && thread.gates.enter(recorder::gate::markers, device);
  const auto limits = may_ask ? recorder::gpu::kernel_limits(handle, thread.recorder.kernels.find(handle).of_library)
                              : record::KernelLimits{};
  thread.leave_gates();
  return limits;
}

}  // namespace

[[gnu::noinline]] void note_failure(recorder::Thread& thread, const record::Call& call, Action action, int result) {
  const bool in_driver = thread.is_within(2);
  const std::size_t room = room_for(call, action, result);
  // A runtime call passes on what its driver call met, in words of its own.
  if (!in_driver && std::exchange(thread.failure_noted, false)) return;
  if (room == 0) return;
  thread.failure_noted = call.invocation.outer != 0;
  recorder::Failures& failures = thread.recorder.failures;
  const recorder::Context* context = thread.recorder.streams.known_context(recorder::gpu::current_context());
  record::Failure failure{call.invocation,
                          result,
                          thread.id,
                          1,
                          context == nullptr ? 0 : context->device,
                          context == nullptr ? 0U : context->id};
  if (!failures.is_repeat(failure)) {
    const recorder::Site site = thread.sites.current();
    failure.site = site.native;
    failure.python_site = site.python;
    if (in_driver && action == Action::kernel && !record::is_fault(result))
      failure.limits = limits_of(thread, call.invocation, failure.device);
    if (record::is_fault(result)) {
      for (recorder::Stream& stream : thread.recorder.streams.all()) thread.recorder.graphs.publish(stream);
    }
    failures.add(failure, room);
  }
  failures.wait_until_reported();
}

}  // namespace cuhang::hooks
