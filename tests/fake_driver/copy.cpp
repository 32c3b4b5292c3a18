// Work on memory: copies, memsets, and writes of and waits for a value.
// So that a test can hang one, a write to address zero never finishes.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "copy.hpp"
#include "driver.hpp"
#include "memory.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

Work copy_work(void* to, const void* from, size_t bytes) {
  return [=] {
    if (to != nullptr) std::memmove(to, from, bytes);
    return to != nullptr;
  };
}

template <class Word>
Work fill_work(CUdeviceptr to, Word value, size_t count) {
  return [=] {
    if (to != 0) std::fill_n(host_pointer<Word>(to), count, value);
    return to != 0;
  };
}

bool satisfies(std::uint32_t word, std::uint32_t value, unsigned flags) {
  switch (flags & 3U) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::int32_t>(word - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return word == value;
    case CU_STREAM_WAIT_VALUE_AND: return (word & value) != 0;
    default: return ~(word | value) != 0;
  }
}

CUresult queue_work(CUstream stream, const Work& work, const char* call = __builtin_FUNCTION()) {
  return serve([&] { submit(stream, work); }, call);
}

void wait_holding_locks(CUstream stream, const Work& copy) {
  const StreamLock lock(queue_of(stream));
  wait_for({submit(lock, {copy})});
}

void copy_and_wait(CUstream stream, const Work& copy, const void* host_side) {
  if (is_pageable(host_side)) return wait_holding_locks(stream, copy);
  wait_for({submit(stream, copy)});
}

}  // namespace

CUresult copy_to_device(CUstream stream, CUdeviceptr to, const void* from, size_t bytes) {
  return serve([&] { copy_and_wait(stream, copy_work(host_pointer<void>(to), from, bytes), from); });
}

CUresult copy_to_host(CUstream stream, void* to, CUdeviceptr from, size_t bytes) {
  return serve([&] { copy_and_wait(stream, copy_work(to, host_pointer<void>(from), bytes), to); });
}

extern "C" {

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy_to_device(CU_STREAM_LEGACY, to, from, bytes);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return copy_to_host(CU_STREAM_LEGACY, to, from, bytes);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return queue_work(stream, copy_work(host_pointer<void>(to), from, bytes));
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve([&] {
    const Work copy = copy_work(to, host_pointer<void>(from), bytes);
    if (is_pageable(to)) return wait_holding_locks(stream, copy);
    submit(stream, copy);
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return queue_work(stream, copy_work(host_pointer<void>(to), host_pointer<void>(from), bytes));
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return queue_work(stream, copy_work(host_pointer<void>(to), host_pointer<void>(from), bytes));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return queue_work(stream, fill_work(to, value, count));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return queue_work(stream, fill_work(to, value, count));
}

// Despite their names, the real driver does not wait for these either.
CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  return queue_work(CU_STREAM_LEGACY, fill_work(to, value, count));
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
  return queue_work(CU_STREAM_LEGACY, fill_work(to, value, count));
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned /*flags*/) {
  return queue_work(stream, fill_work(to, value, 1));
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return queue_work(stream,
                    [=] { return satisfies(std::atomic_ref(*host_pointer<cuuint32_t>(address)), value, flags); });
}

}  // extern "C"
}  // namespace cuhang::fake
