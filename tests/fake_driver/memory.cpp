// Allocation. Device memory is the host's, zeroed, so that a program can watch and release its kernels.
#include "memory.hpp"

#include <cstdlib>
#include <iterator>
#include <map>

#include "capture.hpp"
#include "context.hpp"
#include "driver.hpp"
#include "pool.hpp"
#include "stream.hpp"

struct CUarray_st {};

namespace cuhang::fake {
namespace {

// From the start of each range to its end.
std::map<const void*, const void*>& pinned() {
  static auto* const ranges = new std::map<const void*, const void*>;
  return *ranges;
}

void pin(const void* memory, size_t bytes) { pinned()[memory] = static_cast<const char*>(memory) + bytes; }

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

void free_when_idle(Context& context, void* memory) {
  wait_exclusively(context);
  std::free(memory);
}

}  // namespace

bool is_pageable(const void* memory) {
  const auto next = pinned().upper_bound(memory);
  return next == pinned().begin() || std::prev(next)->second <= memory;
}

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return serve([&] {
    forbid_unsafe_call();
    repeat_fault(current_context());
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
    submit(stream, [address] {
      std::free(host_pointer<void>(address));
      return true;
    });
  });
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return serve([&] {
    forbid_unsafe_call();
    *memory = zeroed(bytes);
    pin(*memory, bytes);
  });
}

CUresult cuMemAllocHost_v2(void** memory, size_t bytes) { return cuMemHostAlloc(memory, bytes, 0); }

CUresult cuMemFreeHost(void* memory) {
  return serve([&] {
    forbid_unsafe_call();
    require(pinned().erase(memory) == 1, CUDA_ERROR_INVALID_VALUE);
    free_when_idle(current_context(), memory);
  });
}

CUresult cuMemHostRegister_v2(void* memory, size_t bytes, unsigned /*flags*/) {
  return serve([&] { pin(memory, bytes); });
}

CUresult cuMemHostUnregister(void* memory) {
  return serve([&] {
    require(pinned().erase(memory) == 1, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    wait_exclusively(current_context());
  });
}

// An array holds nothing here.
CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* /*shape*/) {
  return serve([&] { *array = Pool<CUarray_st>::take({}); });
}

CUresult cuArrayDestroy(CUarray array) {
  return serve([&] {
    wait_exclusively(current_context());
    Pool<CUarray_st>::give_back(array);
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
