#pragma once

#include <cuda.h>

#include <cstddef>

namespace cuhang::fake {

CUresult copy_and_wait(CUstream stream, void* to, const void* from, std::size_t bytes);

}  // namespace cuhang::fake
