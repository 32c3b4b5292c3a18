#include "hooks/gpu.hpp"
#include "hooks/handlers.hpp"
#include "recorder/submission.hpp"

namespace cuhang::hooks {
namespace {

using recorder::Context;

void note_waiting(Call& call, const Context* context) { call.entry().context = context == nullptr ? 0 : context->id; }

bool has_unfinished_work(recorder::Streams& streams, const Context& context) {
  return std::ranges::any_of(streams.all(), [&](const recorder::Stream& stream) {
    return record::load(stream.context) == &context && stream.finished() < stream.queued();
  });
}

// From CUDA 13 on, ending a context is known to wait for its work. Doing that wait first keeps the markers alive during
// it, so that a hang here has a culprit and a long queue is not taken for one.
void drain(Call& call, const Context& context) {
  note_waiting(call, &context);
  if (driver_version() >= 13000 && has_unfinished_work(call.recorder().streams, context))
    wait_for_context(context.handle);
}

// Nothing may touch a marker while its context may be going. `ended` is asked once the call has succeeded.
template <class Ended>
int end_contexts(Call& call, const Real& real, Ended ended) {
  recorder::Thread& thread = call.thread();
  thread.markers.close();
  thread.queries.close();
  const int result = real();
  for (Context& context : call.recorder().streams.contexts()) {
    if (result != 0 || record::load(context.handle) == nullptr || !ended(context)) continue;
    call.recorder().allocations.remove_context(context.id);
    call.recorder().streams.end(context);
    call.recorder().kernels.distrust();
  }
  thread.queries.release();
  thread.markers.release();
  return result;
}

// A green context goes with the primary one.
bool is_primary_of(const Context& context, int device) { return context.device == device && !context.standalone; }

}  // namespace

int initialise(Call& /*call*/, const Real& real) {
  const int result = real();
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

int reset_device(Call& call, const Real& real, int device) {
  for (const Context& context : call.recorder().streams.contexts()) {
    if (record::load(context.handle) != nullptr && is_primary_of(context, device)) drain(call, context);
  }
  return end_contexts(call, real, [&](const Context& context) { return is_primary_of(context, device); });
}

int release_device(Call& call, const Real& real, int device) {
  return end_contexts(call, real, [&](const Context& context) {
    return is_primary_of(context, device) && !primary_context_is_active(device);
  });
}

int sync_context(Call& call, const Real& real, void* context) {
  note_waiting(call,
               call.recorder().streams.known_context(context != nullptr ? context : recorder::gpu::current_context()));
  return real();
}

// The next kernel of a run may now be held back by something other than its predecessor.
int fence_context(Call& call, const Real& real) {
  for (Context& context : call.recorder().streams.contexts()) {
    if (record::load(context.handle) != nullptr) recorder::end_run(call.thread(), context);
  }
  return real();
}

int lock_device(Call& call, const Real& real) {
  call.thread().markers.close();
  const int result = real();
  call.thread().markers.release();
  return result;
}

}  // namespace cuhang::hooks
