// CUDA work behind a plain interface, for programs in any language. Each function may be called from any thread.
#pragma once

extern "C" {

// Adds up that many launches on a stream of its own, and returns the sum.
int work_count(int launches);

// Registers texts with NVTX and opens ranges, which takes no lock of the driver's.
void work_label();

// Says "waiting", and waits for a kernel that runs until work_release.
void work_wait();
void work_release();
}
