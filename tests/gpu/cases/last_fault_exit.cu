// The last kernel faults, and main returns.
// expect: gpu_fault scatter
// env: CUHANG_GPU_DUMP=core
// exits: -6
#include "last_fault.cuh"

int main() { return fault_and_sync(); }
