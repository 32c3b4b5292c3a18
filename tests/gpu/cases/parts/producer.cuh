#pragma once
#include <cuda_runtime.h>

// Launches a kernel that sets *ready to 1.
void start_producer(cudaStream_t stream, int* ready);
