#include "stream.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "capture.hpp"
#include "context.hpp"
#include "driver.hpp"
#include "locks.hpp"
#include "pool.hpp"

namespace cuhang::fake {
namespace {

std::shared_ptr<Queue> per_thread_queue(Context& context) {
  thread_local std::map<std::uint64_t, std::shared_ptr<Queue>> by_context;
  auto& queue = by_context[context.id];
  if (!queue) queue = make_queue(context, QueueKind::blocking);
  return queue;
}

// What a sync or a query asks about.
std::vector<Position> ends_of(const std::shared_ptr<Queue>& queue) {
  forbid_capturing(*queue);
  forbid_implicit_dependency(*queue);
  forbid_unsafe_call();
  notice_fault(*queue->context);
  std::vector<Position> ends;
  if (queue->kind == QueueKind::legacy) ends = implicitly_before(*queue);
  if (!queue->pending.empty()) ends.push_back({queue, queue->queued});
  return ends;
}

}  // namespace

std::shared_ptr<Queue> queue_of(CUstream stream) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return current_context().legacy;
  if (stream == CU_STREAM_PER_THREAD) return per_thread_queue(current_context());
  if (!stream->queue) undefined_use("a destroyed stream");
  if (!stream->queue->context->alive) undefined_use("a stream of a destroyed context");
  return stream->queue;
}

Position submit(const StreamLock& lock, Operation operation) {
  Queue& queue = lock.queue();
  forbid_implicit_dependency(queue);
  if (!queue.capture) return enqueue(lock, std::move(operation));
  require(!queue.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  queue.capture->graph.nodes.push_back(std::make_shared<CUgraphNode_st>(CUgraphNode_st{std::move(operation.work)}));
  return {};
}

Position submit(CUstream stream, Work work) { return submit(StreamLock(queue_of(stream)), {std::move(work)}); }

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const QueueKind kind = (flags & CU_STREAM_NON_BLOCKING) != 0 ? QueueKind::non_blocking : QueueKind::blocking;
  return serve([&] { *stream = Pool<CUstream_st>::take({make_queue(current_context(), kind)}); });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return serve([&] {
    require(stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD,
            CUDA_ERROR_INVALID_HANDLE);
    forbid_capturing(*queue_of(stream));
    const ContextLock lock(*stream->queue->context);
    Pool<CUstream_st>::give_back(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return serve([&] { wait_for(ends_of(queue_of(stream))); });
}

CUresult cuStreamQuery(CUstream stream) {
  return serve([&] {
    const auto queue = queue_of(stream);
    wait_until([&] { return !queue->caller_awaits_room; });
    advance(*queue);
    return std::ranges::all_of(ends_of(queue), reached) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return serve([&] { *context = queue_of(stream)->context->handle; });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return serve(
      [&] { *flags = queue_of(stream)->kind == QueueKind::non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT; });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return serve([&] { *id = queue_of(stream)->id; });
}

}  // extern "C"
}  // namespace cuhang::fake
