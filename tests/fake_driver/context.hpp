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

// One life of a context. A primary context keeps its handle across a reset, and gets a new one of these.
struct Context {
  CUcontext handle = nullptr;
  CUdevice device = 0;
  std::uint64_t id = 0;
  bool alive = true;
  bool has_writer = false;
  int readers = 0;
  bool hogged = false;  // A kernel holds every multiprocessor.
  std::shared_ptr<Queue> legacy;
  std::map<CUdeviceptr, std::size_t> allocations;
};

void require_device(CUdevice device);
Context& current_context();

}  // namespace cuhang::fake

struct CUctx_st {
  cuhang::fake::Context* life = nullptr;
  int retained = 0;
};
