// The last kernel faults, and the process ends with no exit handlers.
// expect: gpu_fault scatter
// env: CUHANG_GPU_DUMP=core
// exits: -6
#include "last_fault.cuh"

int main() { _exit(fault_and_sync()); }
