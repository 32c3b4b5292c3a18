#pragma once

#include <cuda.h>

#include <cstddef>

namespace cuhang::fake {

CUresult copy_to_device(CUstream stream, CUdeviceptr to, const void* from, std::size_t bytes);
CUresult copy_to_host(CUstream stream, void* to, CUdeviceptr from, std::size_t bytes);

}  // namespace cuhang::fake
