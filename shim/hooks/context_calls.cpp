#include "hooks/core_dump.hpp"
#include "hooks/gpu.hpp"
#include "hooks/handlers.hpp"
#include "hooks/start_failures.hpp"
#include "recorder/submission.hpp"
#include "recorder/unnoticed.hpp"

namespace cuhang::hooks {
namespace {

using recorder::Context;

void note_waiting(Call& call, const Context* context) { call.entry().context = context == nullptr ? 0 : context->id; }

// When the newest of its unfinished streams last moved, or nothing if no marker says that there is unfinished work.
std::optional<record::Nanoseconds> last_progress(recorder::Streams& streams, const Context& context,
                                                 record::Nanoseconds began_at) {
  constexpr record::Nanoseconds longest_silence = 250 * record::millisecond;
  std::optional<record::Nanoseconds> latest;
  for (const recorder::Stream& stream : streams.all()) {
    if (record::load(stream.context) != &context || stream.finished() >= stream.queued() ||
        record::load(stream.shared->error) != 0)
      continue;
    if (record::now() - std::max(began_at, record::load(stream.shared->checked_at)) > longest_silence) continue;
    latest = std::max(latest.value_or(0), record::load(stream.shared->head_at));
  }
  return latest;
}

// With the driver of CUDA 13, ending a context waits for its work. Doing that wait first keeps the markers alive during
// it, so that a hang here has a culprit and a long queue is not taken for one. Once a stall has had time to be
// reported, the real call goes ahead: a driver that does not wait must not be made to.
void drain(Call& call, const Context& context) {
  recorder::Recorder& recorder = call.recorder();
  const record::Nanoseconds timeout = recorder.record.settings.timeout;
  note_waiting(call, &context);
  if (driver_version() < 13000 || timeout == 0) return;
  const recorder::Unnoticed unnoticed;
  while (!call.thread().gates.closed(gate::queries)) {
    const auto moved_at = last_progress(recorder.streams, context, call.entry().invocation.began_at);
    if (!moved_at || record::now() - std::max(*moved_at, call.entry().invocation.began_at) > timeout + record::second)
      return;
    recorder.call_prober();
    record::pause_for(200 * record::microsecond);
  }
}

// Nothing may touch a marker while its context may be going. `ended` is asked once the call has succeeded.
template <class Ended>
int end_contexts(Call& call, const Real& real, Ended ended) {
  await_late_fault();
  recorder::Thread& thread = call.thread();
  thread.gates.close(gate::markers | gate::queries | gate::kernels);
  const int result = real();
  for (Context& context : call.recorder().streams.contexts()) {
    if (result != 0 || record::load(context.handle) == nullptr || !ended(context)) continue;
    call.recorder().allocations.remove_context(context.id);
    call.recorder().streams.end(context);
    call.recorder().kernels.distrust();
  }
  thread.gates.release();
  return result;
}

// A green context goes with the primary one.
bool is_primary_of(const Context& context, int device) { return context.device == device && !context.standalone; }

void drain_primary(Call& call, int device) {
  for (const Context& context : call.recorder().streams.contexts()) {
    if (record::load(context.handle) != nullptr && is_primary_of(context, device)) drain(call, context);
  }
}

std::atomic<int>& holders_of_primary(int device) {
  static constinit std::array<std::atomic<int>, record::max_gpus> holders{};
  return holders[static_cast<unsigned>(device) % holders.size()];
}

}  // namespace

int initialise(Call& /*call*/, const Real& real) {
  note_driver_starting();
  const int result = real();
  note_initialisation(result);
  if (result == 0) note_driver_started();
  return result;
}

int create_context(Call& call, const Real& real, void* out) {
  const int result = real();
  if (Context* context = result == 0 ? call.recorder().streams.context(stored_at(out)) : nullptr)
    context->standalone = true;
  return result;
}

int destroy_context(Call& call, const Real& real, void* context) {
  if (const Context* known = call.recorder().streams.known_context(context)) drain(call, *known);
  return detach_context(call, real, context);
}

int detach_context(Call& call, const Real& real, void* context) {
  return end_contexts(call, real, [&](const Context& other) { return other.handle == context; });
}

int destroy_green_context(Call& call, const Real& real, void* green) {
  return detach_context(call, real, green == nullptr ? nullptr : context_of_green(green));
}

int retain_device(Call& /*call*/, const Real& real, int device) {
  const int result = real();
  if (result == 0) ++holders_of_primary(device);
  return result;
}

int reset_device(Call& call, const Real& real, int device) {
  drain_primary(call, device);
  return end_contexts(call, real, [&](const Context& context) { return is_primary_of(context, device); });
}

int release_device(Call& call, const Real& real, int device) {
  std::atomic<int>& holders = holders_of_primary(device);
  int before = holders;
  while (before > 0 && !holders.compare_exchange_weak(before, before - 1)) {
  }
  if (before == 1) drain_primary(call, device);
  return end_contexts(call, real, [&](const Context& context) {
    return is_primary_of(context, device) && !primary_context_is_active(device);
  });
}

int sync_context(Call& call, const Real& real, void* handle) {
  Context* context =
      call.recorder().streams.known_context(handle != nullptr ? handle : recorder::gpu::current_context());
  if (context == nullptr) return real();
  note_waiting(call, context);
  call.thread().note_site();
  const std::uint64_t number = ++context->syncs;
  const int result = real();
  if (result == 0 && context->drained.load(std::memory_order_relaxed) < number) {
    context->drained_at.store(record::roughly_now(), std::memory_order_relaxed);
    context->drained.store(number, std::memory_order_release);
  }
  return result;
}

// The next kernel of a run may now be held back by something other than its predecessor.
int fence_context(Call& call, const Real& real) {
  for (Context& context : call.recorder().streams.contexts()) {
    if (record::load(context.handle) != nullptr) recorder::end_run(call.thread(), context);
  }
  return real();
}

// A kernel that needs more stack than the new limit makes its next launch wait for the device, as a first launch may.
int set_limit(Call& call, const Real& real) {
  call.recorder().kernels.distrust();
  const int result = lock_device(call, real);
  call.recorder().kernels.distrust();
  return result;
}

void give_up_markers() {
  if (known_thread == nullptr) return;
  known_thread->gates.release();
  known_thread->recorder.gates.close(gate::markers | gate::handles | gate::queries | gate::kernels);
}

int lock_device(Call& call, const Real& real) {
  if (call.action() != Action::other)
    note_waiting(call, call.recorder().streams.known_context(recorder::gpu::current_context()));
  call.thread().gates.close(gate::markers);
  const int result = real();
  call.thread().gates.release(gate::markers);
  return result;
}

}  // namespace cuhang::hooks
