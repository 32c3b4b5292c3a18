#pragma once

namespace cuhang::fake {

// Whether host memory was neither allocated by the driver nor registered with it.
bool is_pageable(const void* memory);

}  // namespace cuhang::fake
