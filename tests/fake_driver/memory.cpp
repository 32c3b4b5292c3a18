// Allocation. Device memory is the host's, zeroed, so that a program can watch and release its kernels.
#include <cstdlib>

#include "capture.hpp"
#include "context.hpp"
#include "driver.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

void* zeroed(size_t bytes) {
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE);
  void* memory = bytes <= device_bytes ? std::calloc(bytes, 1) : nullptr;
  require(memory != nullptr, CUDA_ERROR_OUT_OF_MEMORY);
  return memory;
}

CUdeviceptr allocate(Context& context, size_t bytes) {
  const auto address = reinterpret_cast<CUdeviceptr>(zeroed(bytes));
  context.allocations[address] = bytes;
  return address;
}

void free_when_idle(const Context& context, void* memory) {
  const DriverLock hold;
  wait_for(unfinished_in(context));
  std::free(memory);
}

}  // namespace

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return serve([&] {
    forbid_unsafe_call();
    *address = allocate(current_context(), bytes);
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return serve([&] {
    forbid_unsafe_call();
    require(current_context().allocations.erase(address) == 1, CUDA_ERROR_INVALID_VALUE);
    free_when_idle(current_context(), host_pointer<void>(address));
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  return serve([&] {
    const auto queue = queue_of(stream);
    require(!queue->capture, CUDA_ERROR_NOT_SUPPORTED);
    *address = allocate(*queue->context, bytes);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return serve([&] {
    const auto queue = queue_of(stream);
    require(!queue->capture, CUDA_ERROR_NOT_SUPPORTED);
    require(queue->context->allocations.erase(address) == 1, CUDA_ERROR_INVALID_VALUE);
    submit(*queue, [address] {
      std::free(host_pointer<void>(address));
      return true;
    });
  });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return serve([&] {
    forbid_unsafe_call();
    *memory = zeroed(bytes);
  });
}

CUresult cuMemAllocHost_v2(void** memory, size_t bytes) { return cuMemHostAlloc(memory, bytes, 0); }

CUresult cuMemFreeHost(void* memory) {
  return serve([&] {
    forbid_unsafe_call();
    free_when_idle(current_context(), memory);
  });
}

CUresult cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes) {
  return serve([&] {
    *free_bytes = *total_bytes = device_bytes;
    for (const auto& allocation : current_context().allocations) *free_bytes -= allocation.second;
  });
}

}  // extern "C"
}  // namespace cuhang::fake
