// The race of copy_race.cuh, with the copies on another stream. Only in the first pair do they wait for the kernel.
// expect: none
#include "copy_race.cuh"

int main() {
  race(cudaStreamLegacy, blocking_stream());
  race(cudaStreamLegacy, own_stream());
  race(own_stream(), own_stream());
}
