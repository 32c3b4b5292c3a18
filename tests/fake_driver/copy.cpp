// Work on memory: copies, memsets, and writes of and waits for a value.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

#include "copy.hpp"
#include "driver.hpp"
#include "stream.hpp"

namespace cuhang::fake {
namespace {

Work copy_work(void* to, const void* from, size_t bytes) {
  return [=] {
    std::memmove(to, from, bytes);
    return true;
  };
}

template <class Word>
Work fill_work(CUdeviceptr to, Word value, size_t count) {
  return [=] {
    std::fill_n(host_pointer<Word>(to), count, value);
    return true;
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
  return serve([&] { submit(*queue_of(stream), work); }, call);
}

}  // namespace

CUresult copy_and_wait(CUstream stream, void* to, const void* from, size_t bytes) {
  return serve([&] { wait_for({submit(*queue_of(stream), copy_work(to, from, bytes))}); });
}

extern "C" {

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy_and_wait(CU_STREAM_LEGACY, host_pointer<void>(to), from, bytes);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return copy_and_wait(CU_STREAM_LEGACY, to, host_pointer<void>(from), bytes);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return queue_work(stream, copy_work(host_pointer<void>(to), from, bytes));
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return queue_work(stream, copy_work(to, host_pointer<void>(from), bytes));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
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
