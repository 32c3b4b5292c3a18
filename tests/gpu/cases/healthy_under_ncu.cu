// Nsight Compute gets between the program and the driver too, and replays its kernels.
// expect: none
#include "under_tool.cuh"

int main(int argc, char**) {
  return argc > 1 ? work() : compare_under("ncu --launch-count 4 --metrics launch__grid_size --log-file ncu.log");
}
