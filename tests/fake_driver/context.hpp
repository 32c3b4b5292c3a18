#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "queue.hpp"

namespace cuhang::fake {

inline constexpr int device_count = 2;
inline constexpr std::size_t device_bytes = std::size_t{16} << 30U;
inline constexpr int most_threads_per_block = 1024;
inline constexpr int threads_per_multiprocessor = 2048;
inline constexpr int registers_per_multiprocessor = 65536;
inline constexpr int most_shared_bytes = 227 * 1024;

// One life of a context. A primary context keeps its handle across a reset, and gets a new one of these.
struct Context {
  CUcontext handle = nullptr;
  CUdevice device = 0;
  std::uint64_t id = 0;
  bool alive = true;
  bool has_writer = false;
  int readers = 0;
  bool hogged = false;         // A kernel holds every multiprocessor.
  bool stacks_shrunk = false;  // By a limit, and no heavy kernel has made them grow again.
  bool faulted = false;
  bool fault_seen = false;  // By a query or a wait. Until then other calls succeed.
  std::shared_ptr<Queue> legacy;
  std::map<CUdeviceptr, std::size_t> allocations;
};

void require_device(CUdevice device);
Context& current_context();

// For queries and waits, which learn of a fault, and for other calls, which fail only once it is known.
void notice_fault(Context& context);
void repeat_fault(const Context& context);

}  // namespace cuhang::fake

struct CUctx_st {
  cuhang::fake::Context* life = nullptr;
  int retained = 0;
};
