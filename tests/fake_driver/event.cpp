#include "event.hpp"

#include "capture.hpp"
#include "context.hpp"
#include "driver.hpp"
#include "pool.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

bool nothing() { return true; }

CUevent_st& checked(CUevent event) {
  require(event != nullptr, CUDA_ERROR_INVALID_HANDLE);
  if (event->context == nullptr) undefined_use("a destroyed event");
  if (!event->context->alive) undefined_use("an event of a destroyed context");
  return *event;
}

// What a sync or a query asks about.
Position position_of(CUevent event) {
  if (const auto& capture = checked(event).capture) {
    capture->invalidated = true;
    throw Failure{CUDA_ERROR_CAPTURED_EVENT};
  }
  forbid_unsafe_call();
  notice_fault(*event->context);
  return event->position;
}

void record(CUevent event, CUstream stream) {
  const StreamLock lock(queue_of(stream));
  const Queue& queue = lock.queue();
  require_same_context(event, queue);
  event->position = queue.capture ? Position{} : submit(lock, {.work = nothing, .takes_room = false});
  event->capture = queue.capture;
}

void wait_in(CUstream stream, const CUevent_st& event) {
  const StreamLock lock(queue_of(stream));
  Queue& queue = lock.queue();
  if (event.capture) {
    require(!event.capture->members.empty(), CUDA_ERROR_INVALID_VALUE);
    join_capture(queue, event.capture);
    return;
  }
  require(!queue.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  submit(lock, {nothing, {event.position}});
}

}  // namespace

void require_same_context(CUevent event, const Queue& queue) {
  require(checked(event).context == queue.context, CUDA_ERROR_INVALID_HANDLE);
}

extern "C" {

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return serve([&] {
    const ContextLock lock(current_context());
    *event = Pool<CUevent_st>::take({&current_context()});
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return serve([&] { Pool<CUevent_st>::give_back(&checked(event)); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve([&] { record(event, stream); });
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned /*flags*/) {
  return serve([&] { record(event, stream); });
}

CUresult cuEventQuery(CUevent event) {
  return serve([&] {
    const Position position = position_of(event);
    if (!reached(position)) advance(*position.queue);
    notice_fault(*event->context);
    return reached(position) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return serve([&] { wait_for({position_of(event)}); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return serve([&] { wait_in(stream, checked(event)); });
}

}  // extern "C"
}  // namespace cuhang::fake
