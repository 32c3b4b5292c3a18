#include "capture.hpp"

#include <algorithm>
#include <utility>

#include "driver.hpp"
#include "graph.hpp"
#include "pool.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

std::vector<std::shared_ptr<Capture>>& open_captures() {
  static auto* const captures = new std::vector<std::shared_ptr<Capture>>;
  return *captures;
}

template <class Predicate>
void invalidate_where(const Predicate& objects, CUresult result) {
  bool any = false;
  for (const auto& capture : open_captures()) {
    if (objects(*capture)) any = capture->invalidated = true;
  }
  require(!any, result);
}

bool would_depend_on(const Queue& queue, const Capture& capture) {
  return queue.kind == QueueKind::legacy && std::ranges::any_of(capture.members, [&](const auto& member) {
           return member->context == queue.context && member->kind == QueueKind::blocking;
         });
}

CUstreamCaptureStatus status_of(const Queue& queue) {
  for (const auto& capture : open_captures()) {
    require(!would_depend_on(queue, *capture), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  if (!queue.capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return queue.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

std::shared_ptr<Capture> close_capture(Queue& origin) {
  auto capture = origin.capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  require(capture->members.front().get() == &origin, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  for (const auto& member : std::exchange(capture->members, {})) member->capture.reset();
  std::erase(open_captures(), capture);
  return capture;
}

}  // namespace

void join_capture(Queue& queue, const std::shared_ptr<Capture>& capture) {
  if (queue.capture == capture) return;
  require(!queue.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  require(queue.kind != QueueKind::legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  queue.capture = capture;
  capture->members.push_back(queue.shared_from_this());
}

void forbid_unsafe_call() {
  const auto objects = [](const Capture& capture) {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (capture.thread == std::this_thread::get_id()) return true;
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  };
  invalidate_where(objects, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void forbid_captures_in(const Context& context) {
  invalidate_where([&](const Capture& capture) { return capture.members.front()->context == &context; },
                   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void forbid_implicit_dependency(const Queue& queue) {
  invalidate_where([&](const Capture& capture) { return would_depend_on(queue, capture); },
                   CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void forbid_capturing(const Queue& queue) {
  invalidate_where([&](const Capture& capture) { return &capture == queue.capture.get(); },
                   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

extern "C" {

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return serve([&] {
    const auto queue = queue_of(stream);
    require(!queue->capture, CUDA_ERROR_ILLEGAL_STATE);
    const auto capture = std::make_shared<Capture>(Capture{mode, std::this_thread::get_id()});
    join_capture(*queue, capture);
    open_captures().push_back(capture);
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return serve([&] {
    *graph = nullptr;
    const auto capture = close_capture(*queue_of(stream));
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    *graph = Pool<CUgraph_st>::take(std::move(capture->graph));
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return serve([&] { *status = status_of(*queue_of(stream)); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return serve([&] { std::swap(*mode, thread_mode); });
}

}  // extern "C"
}  // namespace cuhang::fake
