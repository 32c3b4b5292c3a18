#include "context.hpp"

#include <array>
#include <cstdlib>
#include <vector>

#include "capture.hpp"
#include "driver.hpp"
#include "locks.hpp"
#include "pool.hpp"

namespace cuhang::fake {
namespace {

// A plain array, so that calls from the destructors of thread-local objects still find it.
thread_local std::array<CUcontext, 64> context_stack;
thread_local std::size_t context_depth = 0;

CUcontext current_handle() { return context_depth == 0 ? nullptr : context_stack.at(context_depth - 1); }
bool is_alive(CUcontext handle) { return handle->life != nullptr && handle->life->alive; }

Context& context_or_current(CUcontext handle) {
  if (handle == nullptr) handle = current_handle();
  require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(is_alive(handle), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *handle->life;
}

CUcontext primary(CUdevice device) {
  static std::array<CUctx_st, device_count> primaries;
  require_device(device);
  return &primaries.at(device);
}

void push(CUcontext handle) {
  require(handle != nullptr && context_depth < context_stack.size(), CUDA_ERROR_INVALID_VALUE);
  context_stack.at(context_depth++) = handle;
}

void begin_life(CUcontext handle, CUdevice device) {
  static std::uint64_t last_id = 0;
  handle->life = Pool<Context>::take({.handle = handle, .device = device, .id = ++last_id});
  handle->life->legacy = make_queue(*handle->life, QueueKind::legacy);
}

void end_life(CUcontext handle) {
  if (!is_alive(handle)) return;
  Context& context = *handle->life;
  // The driver of CUDA 13 was measured to wait. The documentation does not promise it, so the old one drops the work.
  if (driver_version >= 13000 && !context.faulted) wait_for(unfinished_in(context));
  context.alive = false;
  abandon_work(context);
  for (const auto& allocation : context.allocations) std::free(host_pointer<void>(allocation.first));
  context.allocations.clear();
}

void create(CUcontext* created, CUdevice device) {
  require_device(device);
  *created = Pool<CUctx_st>::take({});
  begin_life(*created, device);
  push(*created);
}

void synchronize(const Context& context) {
  forbid_captures_in(context);
  wait_for(unfinished_in(context));
}

}  // namespace

void require_device(CUdevice device) { require(device >= 0 && device < device_count, CUDA_ERROR_INVALID_DEVICE); }

Context& current_context() { return context_or_current(nullptr); }

void notice_fault(Context& context) {
  context.fault_seen = context.faulted;
  repeat_fault(context);
}

void repeat_fault(const Context& context) { require(!context.fault_seen, CUDA_ERROR_ILLEGAL_ADDRESS); }

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return serve([&] {
    *context = primary(device);
    if (!is_alive(*context)) begin_life(*context, device);
    ++(*context)->retained;
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return serve([&] {
    require(primary(device)->retained > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary(device)->retained == 0) end_life(primary(device));
  });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return serve([&] { end_life(primary(device)); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return serve([&] {
    *flags = 0;
    *active = is_alive(primary(device)) ? 1 : 0;
  });
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  return serve([&] { create(context, device); });
}

#if CUDA_VERSION < 12050
struct CUctxCreateParams;
#endif

CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* /*parameters*/, unsigned /*flags*/, CUdevice device) {
  return serve([&] { create(context, device); });
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return serve([&] {
    require(context != nullptr && is_alive(context), CUDA_ERROR_INVALID_CONTEXT);
    require(context != primary(context->life->device), CUDA_ERROR_INVALID_CONTEXT);
    end_life(context);
    if (current_handle() == context) --context_depth;
    Pool<CUctx_st>::give_back(context);
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return serve([&] { push(context); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return serve([&] {
    require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (context != nullptr) *context = current_handle();
    --context_depth;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return serve([&] {
    if (context_depth > 0) --context_depth;
    if (context != nullptr) push(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return serve([&] { *context = current_handle(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return serve([&] { *device = current_context().device; });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return serve([&] { *device = context_or_current(context).device; });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return serve([&] { *id = context_or_current(context).id; });
}

CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t /*value*/) {
  return serve([&] { wait_exclusively(current_context()), current_context().stacks_shrunk = true; });
}

CUresult cuCtxSynchronize() {
  return serve([&] { synchronize(current_context()); });
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return serve([&] { synchronize(context_or_current(context)); });
}

}  // extern "C"
}  // namespace cuhang::fake
