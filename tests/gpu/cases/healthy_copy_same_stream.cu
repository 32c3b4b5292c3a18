// The race of copy_race.cuh, with the copies on the stream of the launches.
// expect: none
#include "copy_race.cuh"

int main() {
  for (cudaStream_t stream : {own_stream(), blocking_stream(), cudaStreamLegacy}) race(stream, stream);
}
