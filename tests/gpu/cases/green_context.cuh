#pragma once
#include <cuda.h>

#include "spin.cuh"

inline CUgreenCtx make_green_context() {
  CUdevice device;
  CUdevResource whole{}, part{};
  CUdevResourceDesc description;
  CUgreenCtx green;
  unsigned parts = 1;
  require(cuDeviceGet(&device, 0));
  require(cuDeviceGetDevResource(device, &whole, CU_DEV_RESOURCE_TYPE_SM));
  require(cuDevSmResourceSplitByCount(&part, &parts, &whole, nullptr, 0, 8));
  require(cuDevResourceGenerateDesc(&description, &part, 1));
  require(cuGreenCtxCreate(&green, description, device, CU_GREEN_CTX_DEFAULT_STREAM));
  return green;
}
