// The driver's core dump. What it writes is the file that FAKE_CUDA_CORE names.
#pragma once

namespace cuhang::fake {

// From cuInit.
void arm_core_dump();

// Returns false if no core is armed.
bool dump_core_soon();

}  // namespace cuhang::fake
