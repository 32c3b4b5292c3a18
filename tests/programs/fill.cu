// Never run. The tests read the fat binary that nvcc makes of it.
__global__ void fill(int* values) { values[threadIdx.x] = 1; }
